"""usage: transformers_greedy.py FOLDER_OF_FLAC THREADS"""

import json
import os
import sys
import time
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import soundfile
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

NAME = "facebook/wav2vec2-base-960h"
torch.set_num_threads(int(sys.argv[2]))
model, processor = Wav2Vec2ForCTC.from_pretrained(NAME).eval(), Wav2Vec2Processor.from_pretrained(NAME)


@torch.inference_mode()
def transcribe(path):
    inputs = processor(soundfile.read(path, dtype="float32")[0], sampling_rate=16000, return_tensors="pt")
    return processor.batch_decode(model(inputs.input_values).logits.argmax(-1))[0]


files = sorted(Path(sys.argv[1]).glob("*.flac"))
transcribe(files[0])
began = time.perf_counter()
texts = {path.stem: transcribe(path) for path in files}
json.dump({"seconds": time.perf_counter() - began, "texts": texts}, sys.stdout)
