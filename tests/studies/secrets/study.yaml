task:
  command: [python3, bench.py, "{x}", "--login=me:${task.env.PGPASSWORD}", --token=spelled-out, "${oc.env:THREADS}"]
  env: {PGPASSWORD: "${oc.env:PW}"}
  space: {x: {float: [0, 1]}}
optimizer: random
ray: none
mlflow: {enabled: false, uri: "http://me:tracking-word@127.0.0.1:9"}
