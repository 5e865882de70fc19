#!/usr/bin/env bash
# Checks the dependencies' licences, the Compose file and the chart. Needs no container engine or
# cluster, but micromamba and the network the first time.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/deputy/deploy-tools
chart=deploy/helm/diff-deputy

step() {
  printf '== %s\n' "$*" >&2
  "$@"
}

refuses() { # words of the message, command...
  local advice=$1 output
  shift
  if output=$("$@" 2>&1) || [[ $output != *"$advice"* ]]; then
    printf '%s\nThis should have failed, and said "%s".\n' "$output" "$advice" >&2
    return 1
  fi
}

if ! [[ -x $tools/bin/helm && -x $tools/bin/docker-compose && -x $tools/bin/cargo-deny ]]; then
  step micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
    kubernetes-helm=4.2 docker-compose=5.5 cargo-deny=0.19
fi
PATH=$tools/bin:$PATH

step cargo-deny --locked check --hide-inclusion-graph licenses bans sources

secrets=(DEPUTY_SERVER__ADMIN_TOKEN DEPUTY_SERVER__ENCRYPTION_KEY POSTGRES_PASSWORD REDIS_PASSWORD)
export "${secrets[@]/%/=for-checking}"
step docker-compose config --quiet
step docker-compose --profile ollama config --quiet
for secret in "${secrets[@]}"; do
  step refuses "openssl rand" env "$secret=" docker-compose config --quiet
done

least=(--set image=diff-deputy:check --set existingSecret=deputy)
most=("${least[@]}" --set ingress.enabled=true --set ingress.host=deputy.example.com
  --set ingress.className=nginx --set ingress.tlsSecret=tls --set-file settings=config/deputy.example.toml)
step helm lint --strict "$chart" "${least[@]}"
step helm lint --strict "$chart" "${most[@]}"
step helm template deputy "$chart" "${least[@]}" >/dev/null
step helm template deputy "$chart" "${most[@]}" >/dev/null
step refuses "Set image" helm template deputy "$chart" --set existingSecret=deputy
step refuses "Set existingSecret" helm template deputy "$chart" --set image=diff-deputy:check
