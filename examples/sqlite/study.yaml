# Tunes SQLite's pragmas for a small workload: addbo run examples/sqlite/study.yaml
task:
  command:
    - python3
    - bench.py
    - "--folder={trial_dir}"
    - "--batch={batch}"
    - "page_size={page_size}"
    - "cache_size=-{cache_kib}"
    - "mmap_size={mmap_bytes}"
    - "journal_mode={journal}"
    - "wal_autocheckpoint={checkpoint_pages}" # left out unless the journal is WAL
    - "synchronous={synchronous}"
    - "temp_store={temp_store}"
    - "locking_mode={locking}"
    - "secure_delete={secure_delete}"
  metric: seconds
  space:
    batch: { int: [10, 1000], log: true, default: 10 }
    page_size: { choice: [1024, 4096, 16384, 65536], default: 4096 }
    cache_kib: { int: [64, 65536], log: true, default: 2000 }
    mmap_bytes: { int: [0, 67108864], step: 1048576, default: 0 }
    journal: { choice: [DELETE, TRUNCATE, PERSIST, WAL], default: DELETE }
    checkpoint_pages: { int: [100, 10000], log: true, when: { journal: WAL } }
    synchronous: { choice: [NORMAL, FULL], default: FULL }
    temp_store: { choice: [FILE, MEMORY], default: FILE }
    locking: { choice: [NORMAL, EXCLUSIVE], default: NORMAL }
    secure_delete: { choice: [true, false], default: true }
  constraints: ["1024 * cache_kib + mmap_bytes <= 67108864"] # 64 MiB of memory in all
budget: { trials: 40 }
trial: { timeout: 1m }
