#!/bin/sh
# Serve SmolLM2 through Ollama on loopback, with one thread, until interrupted.
#
#     benchmarks/ollama.sh [135M] [360M] [1.7B]        the first and last when none is named
#     cragline ask "..." --model ollama:smollm2-135m --base-url http://127.0.0.1:11500
#
# Needs `ollama` on PATH (conda-forge has a CPU build), and the project's .venv for the download. The first run imports
# each model from Hugging Face: 0.3, 0.7 and 3.4 GB. OLLAMA_HOST moves the server, and OLLAMA_MODELS its files.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
export OLLAMA_HOST="${OLLAMA_HOST:-127.0.0.1:11500}" OLLAMA_NUM_PARALLEL=1 OLLAMA_NO_CLOUD=1
[ $# -gt 0 ] || set -- 135M 1.7B

fail() { echo "$1" >&2; exit 2; }
answers() { ollama list >/dev/null 2>&1; }

import_model() {
    name=smollm2-$(echo "$1" | tr MB mb)
    ollama show "$name" >/dev/null 2>&1 && return
    "$root/.venv/bin/hf" download --quiet "HuggingFaceTB/SmolLM2-$1-Instruct" --local-dir "$work/$name" \
        config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json >/dev/null
    cat >"$work/$name/Modelfile" <<'MODELFILE'
FROM .
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
MODELFILE
    # Four bits leave too little of the small models.
    if [ "$1" = 1.7B ]; then bits=q4_K_M; else bits=q8_0; fi
    (cd "$work/$name" && ollama create "$name" --quantize "$bits")
    rm -r "${work:?}/$name"
}

command -v ollama >/dev/null || fail "ollama is not on PATH; install it from ollama.com or conda-forge."
! answers || fail "A server already listens on $OLLAMA_HOST; use it, or set OLLAMA_HOST to another port."

work=$(mktemp -d)
ollama serve >"$work/log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null; rm -r "$work"' EXIT
trap 'exit 0' INT TERM
until answers; do
    kill -0 "$server" 2>/dev/null || fail "Ollama did not start: $(tail -n 1 "$work/log")"
    sleep 0.5
done

for size; do import_model "$size"; done
echo "Serving on http://$OLLAMA_HOST"
wait "$server"
