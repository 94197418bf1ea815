#!/usr/bin/env bash
# Acquires on an estimate, waiting out any Retry-After, and settles the true total.
# Usage: client.sh API_URL/v1/NAMESPACE ENTITY. It needs curl 7.84 or later, jq, and AWS credentials in the environment.
set -euo pipefail

post() {
  local reply status seconds
  while :; do
    reply=$(curl -sS "$1" --json "$2" --write-out '\n%{http_code} %header{retry-after}' \
      --aws-sigv4 "aws:amz:$AWS_REGION:execute-api" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
      ${AWS_SESSION_TOKEN:+-H "x-amz-security-token: $AWS_SESSION_TOKEN"})
    read -r status seconds <<<"${reply##*$'\n'}"
    body=${reply%$'\n'*}
    [[ $status == 2* ]] && return
    [[ $status == 429 ]] || { echo "$status: $body" >&2; exit 1; }
    # API Gateway's own 429 has no Retry-After.
    echo "waiting ${seconds:=1} s"
    sleep "$seconds"
  done
}

post "$1/acquire" "$(jq -n --arg entity "$2" '{entity: $entity, resource: "chat", consume: {tokens: 500}}')"
# The work goes here. A degraded admission has no lease.
if settlement=$(jq -e 'select(.lease) | {lease, consumed: {tokens: 730}}' <<<"$body"); then
  post "$1/settle" "$settlement"
  echo settled
fi
