-- The tables that recall reads, as omp 18.2.3 (MIT licence) creates them.
PRAGMA journal_mode = WAL;
CREATE TABLE working_memory (
    id TEXT PRIMARY KEY,
    content TEXT NOT NULL,
    embed_text TEXT DEFAULT NULL,
    source TEXT,
    timestamp TEXT,
    session_id TEXT DEFAULT 'default',
    importance REAL DEFAULT 0.5,
    metadata_json TEXT,
    veracity TEXT DEFAULT 'unknown',
    memory_type TEXT DEFAULT 'unknown',
    consolidated_at TEXT,
    recall_count INTEGER DEFAULT 0,
    last_recalled TIMESTAMP DEFAULT NULL,
    valid_until TIMESTAMP DEFAULT NULL,
    superseded_by TEXT DEFAULT NULL,
    scope TEXT DEFAULT 'global',
    author_id TEXT DEFAULT NULL,
    author_type TEXT DEFAULT NULL,
    channel_id TEXT DEFAULT NULL,
    trust_tier TEXT DEFAULT 'STATED',
    validator TEXT DEFAULT NULL,
    validated_at TIMESTAMP DEFAULT NULL,
    validation_count INTEGER DEFAULT 0,
    event_date TEXT DEFAULT NULL,
    event_date_precision TEXT DEFAULT 'unknown',
    temporal_tags TEXT DEFAULT '[]',
    corrected_by INTEGER DEFAULT NULL,
    created_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP
    );
CREATE TABLE episodic_memory (
    rowid INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT UNIQUE NOT NULL,
    content TEXT NOT NULL,
    source TEXT,
    timestamp TEXT,
    session_id TEXT DEFAULT 'default',
    importance REAL DEFAULT 0.5,
    metadata_json TEXT,
    summary_of TEXT DEFAULT '',
    veracity TEXT DEFAULT 'unknown',
    tier INTEGER DEFAULT 1,
    degraded_at TEXT,
    memory_type TEXT DEFAULT 'unknown',
    binary_vector BLOB,
    recall_count INTEGER DEFAULT 0,
    last_recalled TIMESTAMP DEFAULT NULL,
    valid_until TIMESTAMP DEFAULT NULL,
    superseded_by TEXT DEFAULT NULL,
    scope TEXT DEFAULT 'global',
    author_id TEXT DEFAULT NULL,
    author_type TEXT DEFAULT NULL,
    channel_id TEXT DEFAULT NULL,
    trust_tier TEXT DEFAULT 'STATED',
    validator TEXT DEFAULT NULL,
    validated_at TIMESTAMP DEFAULT NULL,
    validation_count INTEGER DEFAULT 0,
    event_date TEXT DEFAULT NULL,
    event_date_precision TEXT DEFAULT 'unknown',
    temporal_tags TEXT DEFAULT '[]',
    corrected_by INTEGER DEFAULT NULL,
    created_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP
    );
CREATE VIRTUAL TABLE fts_episodes USING fts5(
    content,
    content='episodic_memory',
    content_rowid='rowid'
    );
CREATE VIRTUAL TABLE fts_working USING fts5(
    id UNINDEXED,
    content
    );
CREATE TRIGGER em_ai AFTER INSERT ON episodic_memory BEGIN
    INSERT INTO fts_episodes(rowid, content) VALUES (new.rowid, new.content);
    END;
CREATE TRIGGER em_ad AFTER DELETE ON episodic_memory BEGIN
    INSERT INTO fts_episodes(fts_episodes, rowid, content) VALUES ('delete', old.rowid, old.content);
    END;
CREATE TRIGGER em_au AFTER UPDATE ON episodic_memory BEGIN
    INSERT INTO fts_episodes(fts_episodes, rowid, content) VALUES ('delete', old.rowid, old.content);
    INSERT INTO fts_episodes(rowid, content) VALUES (new.rowid, new.content);
    END;
CREATE TRIGGER wm_ad AFTER DELETE ON working_memory BEGIN
    DELETE FROM fts_working WHERE id = old.id;
    END;
CREATE TABLE facts (
    fact_id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    predicate TEXT NOT NULL,
    object TEXT NOT NULL,
    timestamp TEXT,
    source_msg_id TEXT,
    confidence REAL DEFAULT 1.0,
    created_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP
    );
CREATE VIRTUAL TABLE fts_facts USING fts5(
    subject, predicate, object, content='facts'
    );
CREATE TRIGGER facts_ai AFTER INSERT ON facts BEGIN
    INSERT INTO fts_facts(rowid, subject, predicate, object)
    VALUES (new.rowid, new.subject, new.predicate, new.object);
    END;
CREATE TRIGGER facts_ad AFTER DELETE ON facts BEGIN
    INSERT INTO fts_facts(fts_facts, rowid, subject, predicate, object)
    VALUES ('delete', old.rowid, old.subject, old.predicate, old.object);
    END;
CREATE TRIGGER wm_ai AFTER INSERT ON working_memory BEGIN
    INSERT INTO fts_working(id, content) VALUES (new.id, COALESCE(new.embed_text, new.content));
    END;
CREATE TRIGGER wm_au AFTER UPDATE OF content, embed_text ON working_memory BEGIN
    DELETE FROM fts_working WHERE id = old.id;
    INSERT INTO fts_working(id, content) VALUES (new.id, COALESCE(new.embed_text, new.content));
    END;
