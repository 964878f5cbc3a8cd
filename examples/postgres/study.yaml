# Tunes PostgreSQL for pgbench under a latency limit: addbo run examples/postgres/study.yaml
# It needs PostgreSQL's programs on PATH, and a user other than root. Each trial has a private server.
task:
  env: {PGDATA: "{trial_dir}/data", PGHOST: "{trial_dir}", PGDATABASE: postgres}
  files: {tuned.conf: tuned.conf.in}
  setup:
    - [initdb, --no-sync, --auth=trust]
    - [pg_ctl, start, --log, "{trial_dir}/server.log", -o, "--config-file={trial_dir}/tuned.conf"]
    - [pgbench, --initialize, --scale=4, --quiet]
  command: [pgbench, --client=8, --time=3, --latency-limit=20]
  teardown:
    - [pg_ctl, stop, --mode=immediate]
    - [rm, -rf, "{trial_dir}/data"]
  read:
    tps: 'tps = ([\d.]+)'
    late_percent: 'latency limit: .* \(([\d.]+) ?%'
  metric: tps
  direction: maximize
  outcome_constraints: ["late_percent <= 1"] # the 99th percentile is within 20 ms
  space:
    shared_buffers: {int: [16MB, 1GB], log: true, default: 128MB}
    work_mem: {int: [1MB, 256MB], log: true, default: 4MB}
    max_connections: {int: [10, 200], default: 100}
    wal_buffers: {int: [64kB, 64MB], log: true, special: -1, default: -1}
    max_wal_size: {pow2: [64MB, 4GB], default: 1GB}
    wal_level: {ordered: [minimal, replica, logical], default: replica}
    wal_compression: {bool: false}
    wal_init_zero: {bool: true}
    synchronous_commit: {bool: true} # without it, a crash can lose the last commits
    wal_writer_delay: {int: [1ms, 1s], log: true, default: 200ms}
    commit_delay: {int: [0, 1000], default: 0, when: {synchronous_commit: true}}
    bgwriter_delay: {int: [10ms, 2s], log: true, default: 200ms}
    random_page_cost: {float: [1, 8], default: 4}
    track_activities: {bool: true}
    update_process_title: {bool: true}
  constraints: ["shared_buffers + work_mem * max_connections <= 4GB"]
budget: {trials: 40}
trial: {timeout: 2m}
ray: none
