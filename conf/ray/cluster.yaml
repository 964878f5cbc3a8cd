mode: cluster
address: auto # or like head:6379
pack: 1
runtime_env: {}
upload: true # send the folder of study.yaml to the workers
