//! Tells files that must never be copied into the journal from documents that may be.

use std::path::Path;

use super::pattern::names;

const SECRET_FOLDERS: [&str; 7] = [".ssh", ".gnupg", ".aws", ".kube", ".docker", ".azure", ".password-store"];
const SECRET_NAMES: &str = "{.env,.env.*,*.env,.envrc,.netrc,.npmrc,.pypirc,.pgpass,.git-credentials,\
    id_rsa,id_dsa,id_ecdsa,id_ed25519,*.pem,*.key,*.p12,*.pfx,*.jks,*.kdbx,*.tfvars,*.tfstate,shadow,environ,\
    credentials,{credentials,.credentials,secrets,auth,oauth_creds,hosts}.{json,toml,yml,yaml}}";
const TEMPLATE_NAMES: &str = "*.{example,sample,template,dist}";
const DOCUMENT_NAMES: &str = "*.{md,mdc,mdx,markdown,txt,rst,adoc}";

fn is_named(path: &Path, pattern: &str) -> bool {
    names(path).last().is_some_and(|name| fast_glob::glob_match(pattern, name))
}

pub fn is_secret_name(path: &Path) -> bool {
    names(path).iter().any(|name| SECRET_FOLDERS.contains(&name.as_str()))
        || (is_named(path, SECRET_NAMES) && !is_named(path, TEMPLATE_NAMES))
}

/// Whether the content is a private key or a list of variables, whatever the file is called.
pub fn is_secret_content(path: &Path, content: &str) -> bool {
    let lines = || content.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let is_assignment = |line: &&str| {
        line.trim_start_matches("export ").split_once('=').is_some_and(|(name, _)| {
            !name.is_empty()
                && name.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
        })
    };
    lines().any(|line| line.starts_with("-----BEGIN") && line.contains("PRIVATE KEY"))
        || (lines().filter(is_assignment).count() * 2 > lines().count() && !is_named(path, TEMPLATE_NAMES))
}

/// A list of variables, of which only the few that move an agent are guarded.
pub fn is_dotenv(path: &Path) -> bool {
    is_named(path, "{.env,.env.*}")
}

pub fn is_licence(path: &Path) -> bool {
    is_named(path, "{license,licence,copying,notice}{.*,-*}")
}

/// Prose, from which a line can be taken without breaking a build.
pub fn is_document(path: &Path) -> bool {
    is_named(path, DOCUMENT_NAMES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_or_content() {
        for path in ["/p/.env", "/p/.ENV.local", "/h/.ssh/work", "/p/tls.pem", "/h/.codex/auth.json"] {
            assert!(is_secret_name(Path::new(path)), "{path}");
        }
        for path in ["/p/.env.example", "/p/docs/secrets.md", "/p/package.json"] {
            assert!(!is_secret_name(Path::new(path)), "{path}");
        }
        let notes = Path::new("notes.txt");
        assert!(is_secret_content(notes, "# db\nDB_PASSWORD=x\nexport TOKEN=y\n"));
        assert!(!is_secret_content(notes, "Set these first.\nPORT=80\nThen start it.\n"));
    }
}
