# shellcheck shell=bash disable=SC2154
# conda-forge's CUDA builds of PyTorch and llama.cpp, about 9 GB, and three small models. It follows packages.sh.

export HF_HOME=${HF_HOME:-$tools/models}
frameworks=$tools/pytorch

need_frameworks() {
    local wanted=(python=3.13 'pytorch=2.10.0=cuda129_mkl*' 'llama.cpp=7700=cuda129*' pip)
    local wheels=(transformers==5.27.1 expecttest==0.3.0 hypothesis==6.179.0 gguf==0.19.0 sentencepiece==0.2.3)
    [[ $(cat "$frameworks/.installed" 2>/dev/null) != "${wanted[*]} ${wheels[*]}" ]] || return 0
    echo "Installing into $frameworks: ${wanted[*]} ${wheels[*]}"
    # The solver offers CUDA builds only to a machine with NVIDIA's driver.
    CONDA_OVERRIDE_CUDA=12.9 micromamba create -q -y -p "$frameworks" -c conda-forge "${wanted[@]}"
    "$frameworks/bin/pip" install -q --disable-pip-version-check "${wheels[@]}"
    echo "${wanted[*]} ${wheels[*]}" >"$frameworks/.installed"
}

# SmolLM2-135M-Instruct as $tools/smollm2-F16.gguf and $tools/smollm2-Q4_K_M.gguf.
need_language_model() {
    [[ ! -f $tools/smollm2-Q4_K_M.gguf ]] || return 0
    local source
    source=$("$frameworks/bin/python" -c 'import huggingface_hub as hub
print(hub.snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.txt", "model.safetensors"]))')
    "$frameworks/bin/python" "$frameworks/bin/convert_hf_to_gguf.py" "$source" --outtype f16 --outfile "$tools/smollm2-F16.gguf"
    "$root/scripts/run-on" cpu "$frameworks/bin/llama-quantize" "$tools/smollm2-F16.gguf" "$tools/smollm2.partial" Q4_K_M
    mv "$tools/smollm2.partial" "$tools/smollm2-Q4_K_M.gguf"
}
