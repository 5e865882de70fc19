#!/usr/bin/env bash
# The second tier of tests: installs real services, starts them on loopback, runs the tests that
# need them, and stops them. Needs micromamba, curl, npm, python3, bubblewrap, PostgreSQL,
# chromium and chromedriver, and the network the first time.
#
#   tests/real-services.sh              run the tests
#   tests/real-services.sh COMMAND...   run a command of your own while the services are up
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${DEPUTY_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/deputy/services}
small_model=${DEPUTY_TEST_MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}
run=$(mktemp -d)
chmod 755 "$run"
started=()

stop() {
  [ ${#started[@]} -eq 0 ] || kill "${started[@]}" 2>/dev/null || true
  wait
  rm -rf "$run"
}
trap stop EXIT

install() { # program, package
  [ -x "$tools/$1/bin/$1" ] || micromamba create --yes --quiet --prefix "$tools/$1" --channel conda-forge "$2"
}

download() { # model, file...
  local model=$1 file
  shift
  for file in "$@"; do
    [ -s "$tools/$model/$file" ] && continue
    curl --fail --silent --show-error --location --retry 3 --create-dirs --output "$tools/$model/$file.part" \
      "${HF_ENDPOINT:-https://huggingface.co}/$model/resolve/main/$file"
    mv "$tools/$model/$file.part" "$tools/$model/$file"
  done
}

free_port() {
  local port
  while port=$((20000 + RANDOM % 10000)) && (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
  echo "$port"
}

await() { # name, command that succeeds once it is up
  local name=$1
  shift
  for _ in $(seq 300); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  echo "$name did not start. Its log:" >&2
  cat "$run/$name.log" >&2
  exit 1
}

start_gitea() {
  install gitea gitea=1.25.5
  local home=$run/gitea port user
  port=$(free_port)
  export GITEA_URL=http://127.0.0.1:$port
  mkdir -p "$home/custom/conf"
  cp "$tools/gitea/bin/gitea" "$home/"
  # Gitea refuses to run as root.
  local as_user=()
  user=$(id -un)
  if [ "$(id -u)" -eq 0 ]; then
    user=nobody
    as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
  fi
  cat >"$home/custom/conf/app.ini" <<INI
RUN_USER = $user
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = $GITEA_URL/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
INI
  [ "$user" = nobody ] && chown -R 65534:65534 "$home"
  local gitea=("${as_user[@]}" env --chdir="$home" HOME="$home" USER="$user" GITEA_WORK_DIR="$home" PATH=/usr/local/bin:/usr/bin:/bin "$home/gitea")
  "${gitea[@]}" migrate >"$run/gitea.log"
  for user in author deputy; do
    "${gitea[@]}" admin user create --username $user --password password-for-tests --email $user@example.com \
      --must-change-password=false >>"$run/gitea.log"
  done
  GITEA_AUTHOR_TOKEN=$("${gitea[@]}" admin user generate-access-token --raw --username author --scopes all)
  GITEA_BOT_TOKEN=$("${gitea[@]}" admin user generate-access-token --raw --username deputy --scopes write:repository,write:issue,read:user)
  export GITEA_AUTHOR_TOKEN GITEA_BOT_TOKEN
  "${gitea[@]}" web >>"$run/gitea.log" 2>&1 &
  started+=($!)
  await gitea curl --fail "$GITEA_URL/api/healthz"
}

start_ollama() {
  install ollama 'ollama=0.24.0=cpu*'
  download "$small_model" config.json tokenizer.json tokenizer_config.json special_tokens_map.json model.safetensors
  export OLLAMA_URL
  OLLAMA_URL=http://127.0.0.1:$(free_port)
  local ollama=(env HOME="$run" OLLAMA_HOST="$OLLAMA_URL" OLLAMA_MODELS="$run/ollama" OLLAMA_NO_CLOUD=1 "$tools/ollama/bin/ollama")
  "${ollama[@]}" serve >"$run/ollama.log" 2>&1 &
  started+=($!)
  await ollama curl --fail "$OLLAMA_URL"
  cat >"$run/Modelfile" <<MODELFILE
FROM $tools/$small_model
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
MODELFILE
  "${ollama[@]}" create small --quantize q8_0 --file "$run/Modelfile" >>"$run/ollama.log" 2>&1
}

start_redis() {
  install redis-server redis-server
  local port
  port=$(free_port)
  export REDIS_URL=redis://127.0.0.1:$port REDIS_SERVER=$tools/redis-server/bin/redis-server
  "$REDIS_SERVER" --bind 127.0.0.1 --port "$port" --dir "$run" --save '' >"$run/redis.log" &
  started+=($!)
  await redis "$tools/redis-server/bin/redis-cli" -p "$port" ping
}

start_webdriver() {
  local port
  port=$(free_port)
  CHROMIUM=$(command -v chromium)
  CHROMIUM_FLAGS='--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --no-proxy-server'
  # Chromium refuses to run as root with its sandbox.
  [ "$(id -u)" -ne 0 ] || CHROMIUM_FLAGS+=' --no-sandbox'
  export CHROMIUM CHROMIUM_FLAGS WEBDRIVER_URL=http://127.0.0.1:$port
  chromedriver --port="$port" >"$run/webdriver.log" 2>&1 &
  started+=($!)
  await webdriver curl --fail "$WEBDRIVER_URL/status"
}

start_postgres() {
  # Debian keeps the server's programs off PATH.
  local port as_user=()
  POSTGRES_BIN=$(dirname "$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -1 || command -v initdb)")
  port=$(free_port)
  export POSTGRES_BIN POSTGRES_URL=postgres://postgres@127.0.0.1:$port
  mkdir "$run/postgres"
  # PostgreSQL refuses to run as root.
  if [ "$(id -u)" -eq 0 ]; then
    chown 65534 "$run/postgres"
    as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
  fi
  "${as_user[@]}" env --chdir=/ "$POSTGRES_BIN/initdb" --no-sync --username postgres --auth trust --encoding UTF8 "$run/postgres" >"$run/postgres.log" 2>&1
  "${as_user[@]}" env --chdir=/ "$POSTGRES_BIN/postgres" -D "$run/postgres" -h 127.0.0.1 -p "$port" -k '' >>"$run/postgres.log" 2>&1 &
  started+=($!)
  await postgres "$POSTGRES_BIN/pg_isready" -h 127.0.0.1 -p "$port"
}

install_pyright() {
  export PYRIGHT_HOME=$tools/pyright
  [ -x "$PYRIGHT_HOME/bin/pyright-langserver" ] || npm install --silent --global --prefix "$PYRIGHT_HOME" pyright@1.1.414
  # The sandbox sees only this folder and the system's own.
  [ -x "$PYRIGHT_HOME/bin/node" ] || cp "$(node -p process.execPath)" "$PYRIGHT_HOME/bin/"
}

install_pyright
start_gitea
start_webdriver
start_ollama
start_redis
start_postgres
download sentence-transformers/all-MiniLM-L6-v2 tokenizer.json model.safetensors
export EMBEDDINGS_MODEL=$tools/sentence-transformers/all-MiniLM-L6-v2
[ $# -gt 0 ] || set -- cargo test --locked --workspace --features real-services --tests -- real:: postgres::
"$@"
