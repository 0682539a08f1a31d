// Tells the application's own frames from the framework's and the runtime's.

/**
 * @typedef {"own" | "framework" | "native" | "runtime" | "object" | "root" | "marker"} FrameKind
 * @typedef {{name: string, module: string, kind: FrameKind}} Frame
 */

const NATIVE_MODULE = /\.so(\.|$)|^dotnet$|^\[(vdso|kernel)\]$/;
const CUT_MARK = "...";
const NAMELESS_CODE = /^\[(kernel|stub|unknown|vdso|dotnet|.*\.so(\..*)?|.*\.dll)\]$/;
const LABEL_MODULES = ["[activity]", "[process]"];
const FIRST_WORD = /^(new|throw|static|thread static) /;
const HEAP_ROOT = /^(thread )?static |^\[(a|the|no|shared) /;

/**
 * @param {string} type of the profile
 * @param {string} name
 * @param {string} module
 * @param {boolean} isOwn
 * @returns {FrameKind}
 */
export function frameKind(type, name, module, isOwn) {
    if (type === "holders" && HEAP_ROOT.test(name)) return "root";
    if (isOwn) return "own";
    if (LABEL_MODULES.includes(module)) return "marker";
    if (name === "[GC]" || name === "[JIT]") return "runtime";
    if (name.startsWith("new ") || name.startsWith("throw ")) return "object";
    if (NAMELESS_CODE.test(name) || NATIVE_MODULE.test(module)) return "native";
    return name.startsWith("[") ? "marker" : "framework";
}

/**
 * With "My code only", every other frame becomes part of its caller, as it does in the text report's OWN.
 * @param {Frame} frame
 */
export function isKeptWithOwnCode({ name, module, kind }) {
    if (kind !== "marker") return kind === "own" || kind === "object" || kind === "root";
    return LABEL_MODULES.includes(module) || name === "[idle]" || name === "[overflow]";
}

/**
 * Splits a method's name before its last parts: with two, `Shop.Cart<A.B>.Add` into `Shop` and `Cart<A.B>.Add`.
 * A word before the name stays with the end: `new Shop.Cart` gives `Shop` and `new Cart`.
 * @param {Frame} frame
 * @param {number} parts
 * @returns {[start: string, end: string]}
 */
export function splitName({ name, kind }, parts) {
    const word = kind === "object" || kind === "root" ? FIRST_WORD.exec(name)?.[0] : undefined;
    if (word !== undefined) {
        const [start, end] = splitDotted(name.slice(word.length), kind === "object" ? 1 : parts);
        return [start, word + end];
    }
    return kind === "own" || kind === "framework" ? splitDotted(name, parts) : ["", name];
}

/**
 * @param {string} name
 * @param {number} parts
 * @returns {[start: string, end: string]}
 */
function splitDotted(name, parts) {
    let nesting = 0;
    let dots = 0;
    const end = name.length - (name.endsWith(CUT_MARK) ? CUT_MARK.length : 0);
    for (let at = end - 1; at > 0; at--) {
        if (">])".includes(name[at])) nesting++;
        else if ("<[(".includes(name[at])) nesting--;
        else if (name[at] === "." && name[at - 1] !== "." && at < end - 1 && nesting === 0 && ++dots === parts) {
            return [name.slice(0, at), name.slice(at + 1)];
        }
    }
    return ["", name];
}

/**
 * FNV-1a: gives a frame the same shade, and the same key in an address, in every profile.
 * @param {string} text
 */
export function hashText(text) {
    let hash = 0x811c9dc5;
    for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
    return hash >>> 0;
}
