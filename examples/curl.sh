#!/bin/sh
# Proposes a draft task, repeats the proposal as after a timeout, and reads the outcome.
set -eu
: "${OPSCONSOLE_TOKEN:?Set it to what 'opsconsole token example-agent' prints.}"

api() {
    path=$1
    shift
    # The token goes through stdin, since other users can read a command's arguments.
    echo "Authorization: Bearer $OPSCONSOLE_TOKEN" |
        curl --silent --show-error --fail-with-body --header @- "${OPSCONSOLE_URL:-http://127.0.0.1:8000}/api/v1$path" "$@"
    echo
}

propose() {
    api /operations --header "Idempotency-Key: curl-example" --header "Content-Type: application/json" --data '{
        "tool": "create_task",
        "arguments": {"contract": "MSA-1", "title": "Check the price list", "kind": "other"}
    }'
}

echo "A draft is low risk, so it is made at once:" >&2
propose
echo "The same key gets the same operation, and no second task:" >&2
propose
echo "It can be found by its key:" >&2
api "/operations?key=curl-example"
