// Where each frame of an MP3 or bare AAC file lies. Such a file has no index, so a browser seeks in it by guessing from
// the bitrate, and lands seconds off if that varies. With the frames' places, playing can begin exactly at any of them.

const [READ_BYTES, LONGEST_FRAME] = [1 << 20, 8200];
const KILOBITS = {
  layer3: [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320],
  layer2: [0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384],
  lowRates: [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160], // MPEG-2 and 2.5
};
const MPEG_RATES = [44100, 48000, 32000];
const AAC_RATES = [96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350];
const DECODER_DELAY = 529; // samples

const bytesOf = async (file, start, length) => new Uint8Array(await file.slice(start, start + length).arrayBuffer());

/** The `size` in bytes, `samples` and `rate` of the frame whose header is at `at`; null if none is. */
function frameAt(bytes, at) {
  if (bytes[at] !== 0xff || bytes[at + 1] >> 5 !== 7) return null;
  const [version, layer, third] = [(bytes[at + 1] >> 3) & 3, 4 - ((bytes[at + 1] >> 1) & 3), bytes[at + 2]];
  let size, samples, rate;
  if (layer === 4 && version >= 2) {
    size = ((bytes[at + 3] & 3) << 11) | (bytes[at + 4] << 3) | (bytes[at + 5] >> 5);
    [samples, rate] = [1024 * ((bytes[at + 6] & 3) + 1), AAC_RATES[(third >> 2) & 15]];
  } else if (layer === 2 || layer === 3) {
    const kilobits = KILOBITS[version === 3 ? `layer${layer}` : "lowRates"][third >> 4];
    [samples, rate] = [layer === 3 && version < 3 ? 576 : 1152, MPEG_RATES[(third >> 2) & 3] / [4, NaN, 2, 1][version]];
    size = Math.floor((125 * samples * kilobits) / rate) + ((third >> 1) & 1);
  }
  return size > 7 && rate ? { size, samples, rate } : null;
}

/** The size of the ID3 tag at `at`, or 0. */
function tagAt(bytes, at) {
  if (bytes[at] !== 0x49 || bytes[at + 1] !== 0x44 || bytes[at + 2] !== 0x33 || bytes[at + 3] > 4) return 0;
  return 10 + [6, 7, 8, 9].reduce((size, place) => (size << 7) | (bytes[at + place] & 0x7f), 0);
}

/** The samples that decoders drop at the start. An encoder's own frame holds no sound, and states the encoder's delay. */
function droppedSamples(bytes, at, frame) {
  const text = String.fromCharCode(...bytes.subarray(at, at + frame.size));
  const tag = text.slice(0, 42).search(/Xing|Info|VBRI/);
  const encoder = tag < 0 ? -1 : text.search(/LAME|Lav[fc]/);
  const delay = encoder < 0 ? 0 : DECODER_DELAY + ((bytes[at + encoder + 21] << 4) | (bytes[at + encoder + 22] >> 4));
  return tag < 0 ? 0 : frame.samples + delay;
}

/** Resolves to the file's `duration` and `from(time)`, or to null if it isn't made of such frames. */
export async function indexFrames(file) {
  const head = await bytesOf(file, 0, 10);
  if (!tagAt(head, 0) && !frameAt(head, 0)) return null;
  const [offsets, times] = [[], []];
  let [offset, time, strayBytes, inStep] = [0, 0, 0, false];
  while (offset < file.size) {
    const bytes = await bytesOf(file, offset, READ_BYTES + LONGEST_FRAME);
    let at = 0;
    while (at < Math.min(READ_BYTES, bytes.length)) {
      const frame = frameAt(bytes, at);
      inStep = frame && (inStep || frameAt(bytes, at + frame.size)); // among other bytes, one header may be chance
      if (inStep) {
        if (!offsets.length) time = -droppedSamples(bytes, at, frame) / frame.rate;
        offsets.push(offset + at);
        times.push(time);
        time += frame.samples / frame.rate;
      }
      const size = inStep ? frame.size : tagAt(bytes, at);
      strayBytes += size ? 0 : 1;
      at += size || 1;
    }
    offset += at;
    if (strayBytes > offset / 2) return null;
  }
  /** The rest of the file from the last frame that begins by a time, and when that is. */
  function from(wanted) {
    const place = Math.max(times.findLastIndex((begins) => begins <= wanted), 1);
    return { part: file.slice(offsets[place]), begins: times[place] };
  }
  return offsets.length > 1 ? { duration: time, from } : null;
}
