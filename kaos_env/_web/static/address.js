// The step in the page's address. `#step=15` is the step's first frame, and `#step=15.1` its second.

/** Browsers limit how often a page may change its address. */
const DELAY_MILLISECONDS = 300;
let timer = 0;

/**
 * Return the index of the frame that the address names, or of the nearest one.
 * @param {Frame[]} frames
 */
export function frameInAddress(frames) {
  const [, step = 0, part = 0] = /^#step=(\d+)(?:\.(\d))?$/i.exec(location.hash) ?? [];
  const first = frames.findIndex((frame) => frame.step >= Number(step));
  if (first < 0) return frames.length - 1;
  const last = frames.findLastIndex((frame) => frame.step === frames[first].step);
  return Math.min(first + Number(part), last);
}

/**
 * @param {Frame[]} frames
 * @param {number} index
 */
export function putInAddress(frames, index) {
  if (location.protocol === "about:") return; // a notebook's frame has no address
  const { step } = frames[index];
  const part = index - frames.findIndex((frame) => frame.step === step);
  const hash = `#step=${step}${part ? `.${part}` : ""}`;
  clearTimeout(timer);
  timer = setTimeout(() => history.replaceState(null, "", hash), DELAY_MILLISECONDS);
}
