fn main() -> std::process::ExitCode {
    ctxwarden::main()
}
