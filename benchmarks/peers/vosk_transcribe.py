"""usage: vosk_transcribe.py MODEL CHUNK_BYTES WAV...

The texts, and the CPU seconds of loading, of making a recognizer for each file, and of decoding.
"""

import json
import sys
import time
import wave

from vosk import KaldiRecognizer, Model, SetLogLevel

SetLogLevel(-1)
model, chunk = Model(sys.argv[1]), int(sys.argv[2])
found = {"loading": time.process_time(), "opening": 0, "decoding": 0, "texts": []}
for path in sys.argv[3:]:
    with wave.open(path) as file:
        rate, data, results = file.getframerate(), file.readframes(file.getnframes()), []
    began = time.process_time()
    recognizer, opened = KaldiRecognizer(model, rate), time.process_time()
    for at in range(0, len(data), chunk):
        if recognizer.AcceptWaveform(data[at : at + chunk]):
            results.append(recognizer.Result())
    results.append(recognizer.FinalResult())
    found["opening"] += opened - began
    found["decoding"] += time.process_time() - opened
    found["texts"].append(" ".join(word for result in results for word in json.loads(result)["text"].split()))
json.dump(found, sys.stdout)
