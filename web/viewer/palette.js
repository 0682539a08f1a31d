// The colours of frames: by kind, or in a comparison by change.
import { element } from "./dom.js";
import { hashText } from "./frames.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./frames.js").FrameKind} FrameKind
 */

/** @type {Record<FrameKind, [hue: number, saturation: number]>} */
const KIND_TINTS = {
    own: [31, 92], framework: [214, 34], native: [150, 32], runtime: [272, 52], object: [182, 52], marker: [220, 8],
    root: [272, 52],
};
const GREW_HUE = 4;
const SHRANK_HUE = 214;

/**
 * @param {Frame} frame
 * @param {boolean} dark
 */
export function frameColour({ name, kind }, dark) {
    const [hue, saturation] = KIND_TINTS[kind];
    const hash = hashText(name);
    const shade = (hash % 7) - 3;
    const turn = ((hash >>> 8) % 17) - 8;
    const lightness = (dark ? 31 : 82) + (kind === "own" ? (dark ? 5 : -10) : 0) + shade;
    return `hsl(${hue + turn} ${dark ? saturation * 0.8 : saturation}% ${lightness}%)`;
}

/**
 * Red for what grew and blue for what shrank, the stronger the greater the change.
 * @param {number} value
 * @param {number} base
 * @param {boolean} dark
 */
export function changeColour(value, base, dark) {
    const strength = Math.abs(value - base) / Math.max(value, base, Number.MIN_VALUE);
    const lightness = dark ? 23 + 21 * strength : 90 - 21 * strength;
    return `hsl(${value > base ? GREW_HUE : SHRANK_HUE} ${(dark ? 68 : 88) * Math.sqrt(strength)}% ${lightness}%)`;
}

/** @param {string} colour */
export function swatch(colour) {
    const made = element("i", { class: "swatch" });
    made.style.background = colour;
    return made;
}

/**
 * @param {import("./call_tree.js").CallTree} tree
 * @param {boolean} dark
 */
export function legend({ compared, words, frames }, dark) {
    const ofKind = (/** @type {FrameKind} */ kind) => frameColour({ name: "", module: "", kind }, dark);
    const entries = compared ?
        [["grew", changeColour(1, 0, dark)], ["same", changeColour(1, 1, dark)], ["shrank", changeColour(0, 1, dark)]] :
        words.legend.filter(([, kind]) => kind !== "object" || frames.some((frame) => frame.kind === kind))
            .map(([text, kind]) => [text, ofKind(kind)]);
    return element("span", { class: "legend" },
        ...entries.map(([text, colour]) => element("span", {}, swatch(colour), text)));
}
