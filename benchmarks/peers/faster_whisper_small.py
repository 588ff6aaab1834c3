"""usage: faster_whisper_small.py CONVERTED_MODEL THREADS FOLDER_OF_FLAC LANGUAGE

Make the model with `ct2-transformers-converter --model openai/whisper-small --copy_files tokenizer.json`.
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import soundfile
import soxr
from faster_whisper import WhisperModel

model = WhisperModel(sys.argv[1], device="cpu", compute_type="int8", cpu_threads=int(sys.argv[2]))
began, texts = time.process_time(), {}
for path in sorted(Path(sys.argv[3]).glob("*.flac")):
    samples = soxr.resample(*soundfile.read(path, dtype="float32"), 16000)
    segments, _ = model.transcribe(samples, language=sys.argv[4], beam_size=1)
    texts[path.stem] = "".join(segment.text for segment in segments).strip()
json.dump({"cpu_seconds": time.process_time() - began, "texts": texts}, sys.stdout)
