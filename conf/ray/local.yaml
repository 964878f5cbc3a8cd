mode: local
cpus: null # all
pack: 1 # groups or candidates in one task
