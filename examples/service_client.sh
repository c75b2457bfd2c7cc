#!/bin/sh
# One round of the service, with curl. First start a server:
#
#   export CBHF_TOKEN=$(openssl rand -hex 24)
#   cbhf serve router.db --actions billing,cards,fraud
set -eu
url=${CBHF_URL:-http://127.0.0.1:8000}
id=ticket-$(date +%s)-$$

# The header comes through standard input, which keeps the token out of the list of processes.
call() {
  path=$1
  shift
  echo "Authorization: Bearer $CBHF_TOKEN" |
    curl --silent --show-error --fail-with-body --header @- \
      --header 'Content-Type: application/json' "$url$path" "$@"
  echo
}

echo "A decision. Its id is ours, so a retry would count once:"
call /decisions --data '{"id": "'"$id"'", "context": {"text": "someone else used my card"}}'

echo "An answer, as an expert gives it on the review page:"
call "/decisions/$id/advice" --data '{"actions": ["fraud"], "expert": "ann"}'

echo "The reward, with the action that earned it:"
call "/decisions/$id/reward" --data '{"reward": 1, "played": "fraud"}'

echo "The figures:"
call /stats
