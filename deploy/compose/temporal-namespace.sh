# Creates the namespace "default". The server's port opens a little before it can answer.
for _ in $(seq 60); do
  temporal operator namespace describe --namespace default >/dev/null 2>&1 && exit 0
  temporal operator namespace create --namespace default --retention 72h
  sleep 2
done
exit 1
