// A profile, and the one it is compared with, as one tree of calls in flat arrays.
import { frameKind, isKeptWithOwnCode } from "./frames.js";
import { wordsFor } from "./words.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 *
 * @typedef {[first: number, last: number, count: number, value: number, text: string]} SourceLine with its callees
 * @typedef {{name: string, module: string, path: string, link: string, lines: SourceLine[]}} Source of one method
 *
 * @typedef {object} Profile as daemon/format/viewer_data.c writes it
 * @property {string} type
 * @property {Record<string, string>} type_titles of every type
 * @property {string} unit of the values
 * @property {string} count_unit what the counts count
 * @property {boolean} is_level it is a state at `end_ms`
 * @property {{value: number, count: number, error: number}} noise what a sample adds; the share that bursts err by
 * @property {number} start_ms
 * @property {number} end_ms
 * @property {string} source
 * @property {number} unattributed_bytes what is older than a heap or native profile
 * @property {string[]} warnings
 * @property {string[]} remarks worth knowing, though nothing is wrong
 * @property {[name: string, module: string, isOwn: boolean][]} frames
 * @property {number[]} nodes depth, frame, own count and own value of each call, callers before their callees
 * @property {[call: number, handler: number][]} unowned the calls, by their place in `nodes`, for which none of the
 *     user's methods answers; each with the frame of the generated handler that does, or -1
 * @property {Source[]} sources
 * @property {Profile} [base] what to compare with
 * @property {number} [base_scale] the factor that makes the base's values comparable
 * @property {string} [base_per] what that makes equal: "second", "process" or "request"
 * @property {boolean} [lacks_base] one was asked for, and there is none
 * @property {Profile} [without_idle] the same without the waits that keep nobody waiting
 * @property {{is_judged: boolean, rates: Profile}} [growth] the stacks that keep growing, in bytes per hour
 *
 * @typedef {{byCount: boolean, ownCodeOnly: boolean}} TreeOptions
 */

export const ROOT_NODE = 0;
export const NO_NODE = -1;
const ROOT_FRAME = 0;
const FOLDED_FRAME = 1;
const NODE_FIELDS = 4;
/** In standard deviations, as in the text report. */
const CHANCE_LIMIT = 3;

/**
 * The variance of a scaled amount, as daemon/profile/diff.c has it.
 * @param {Profile | undefined} profile
 * @param {number} scale
 * @param {TreeOptions} options
 */
function varianceIn(profile, scale, { byCount }) {
    const { value = 0, count = 0, error = 0 } = profile?.noise ?? {};
    return (/** @type {number} */ amount) => amount * (byCount ? count : value) * scale + (amount * error) ** 2;
}

export class CallTree {
    /** @type {Frame[]} */
    frames = [{ name: "all", module: "", kind: "marker" }, { name: "[framework]", module: "", kind: "framework" }];
    // By node. A node's id is greater than its parent's.
    frame = [ROOT_FRAME];
    parent = [NO_NODE];
    firstChild = [NO_NODE];
    nextSibling = [NO_NODE];
    self = [0];
    baseSelf = [0];
    /** @type {Map<string, number>} */
    #frameIds = new Map();
    /** @type {Map<number, number>} */
    #nodeIds = new Map();
    #variances;

    /**
     * @param {Profile} profile
     * @param {TreeOptions} options
     */
    constructor(profile, options) {
        this.unit = options.byCount ? profile.count_unit : profile.unit;
        this.words = wordsFor(profile.type);
        this.compared = profile.base !== undefined;
        this.#variances = [varianceIn(profile, 1, options), varianceIn(profile.base, profile.base_scale ?? 1, options)];
        const frameIds = this.#addFrames(profile);
        const baseFrameIds = profile.base ? this.#addFrames(profile.base) : [];
        this.#addNodes(profile, frameIds, this.self, 1, options);
        if (profile.base) this.#addNodes(profile.base, baseFrameIds, this.baseSelf, profile.base_scale ?? 1, options);
        this.#nodeIds.clear();
        this.total = this.sumUp(this.self);
        this.baseTotal = this.sumUp(this.baseSelf);
        /** 1 for a node with no caller of the same frame. Summing only these counts recursion once. */
        this.outermost = this.#markOutermost();
    }

    /**
     * Only a frame that has an amount in this tree is found.
     * @param {string} name
     * @param {string} module "" also finds a frame that has one, and then the largest
     */
    findFrame(name, module) {
        /** @type {Map<number, number>} */
        const weights = new Map();
        for (let node = 1; name !== "" && node < this.frame.length; node++) {
            const [id, weight] = [this.frame[node], this.total[node] + this.baseTotal[node]];
            const fits = this.frames[id].name === name && (module === "" || this.frames[id].module === module);
            if (fits && weight > 0) weights.set(id, (weights.get(id) ?? 0) + weight);
        }
        const isExact = (/** @type {number} */ id) => Number(this.frames[id].module === module);
        return [...weights].sort(([a, ofA], [b, ofB]) => isExact(b) - isExact(a) || ofB - ofA).at(0)?.[0];
    }

    /**
     * The sum of the stacks that hold a marked frame.
     * @param {Uint8Array} marked by frame
     * @param {number[]} self by node
     */
    totalUnder(marked, self = this.self) {
        const covered = new Uint8Array(this.frame.length);
        let sum = 0;
        for (let node = 1; node < covered.length; node++) {
            covered[node] = covered[this.parent[node]] | marked[this.frame[node]];
            if (covered[node]) sum += self[node];
        }
        return sum;
    }

    /**
     * Each node's total, less what lies in further calls of one frame.
     * @param {number[]} self by node
     * @param {number} cutFrame
     */
    sumUp(self, cutFrame = ROOT_FRAME) {
        const total = self.slice();
        for (let node = total.length - 1; node > ROOT_NODE; node--) {
            if (this.frame[node] !== cutFrame) total[this.parent[node]] += total[node];
        }
        return total;
    }

    /**
     * Whether so few samples lie behind a change that two ranges of the same load could differ as much.
     * @param {number} value
     * @param {number} base
     */
    mayBeChance(value, base) {
        const [ofValue, ofBase] = this.#variances;
        return (value - base) ** 2 < CHANCE_LIMIT ** 2 * (ofValue(value) + ofBase(base));
    }

    /** @param {Profile} profile */
    #addFrames(profile) {
        return profile.frames.map(([name, module, isOwn]) => {
            const key = `${name}\0${module}`;
            const kind = frameKind(profile.type, name, module, isOwn);
            const id = this.#frameIds.get(key) ?? this.frames.push({ name, module, kind }) - 1;
            this.#frameIds.set(key, id);
            return id;
        });
    }

    /**
     * @param {Profile} profile
     * @param {number[]} frameIds ours, by the profile's
     * @param {number[]} sums
     * @param {number} scale
     * @param {TreeOptions} options
     */
    #addNodes({ nodes, unowned }, frameIds, sums, scale, { byCount, ownCodeOnly }) {
        const handlers = new Map(ownCodeOnly ? unowned : []);
        const path = [ROOT_NODE];
        for (let at = 0; at < nodes.length; at += NODE_FIELDS) {
            const depth = nodes[at];
            const frame = frameIds[nodes[at + 1]];
            const node = ownCodeOnly && !isKeptWithOwnCode(this.frames[frame]) ? path[depth] :
                this.#child(path[depth], frame);
            const value = nodes[at + (byCount ? 2 : 3)] * scale;
            path[depth + 1] = node;
            if (value === 0) continue;
            const handler = handlers.get(at / NODE_FIELDS);
            const isOwned = handler === undefined && node !== ROOT_NODE;
            sums[isOwned ? node : this.#ownerlessEnd(node, frameIds[handler ?? -1] ?? FOLDED_FRAME)] += value;
        }
    }

    /**
     * The end of a stack that is the framework's doing, even where a method of the user's passed the call on.
     * @param {number} node where it would have ended
     * @param {number} doer a frame
     */
    #ownerlessEnd(node, doer) {
        const { name, kind } = this.frames[this.frame[node]];
        if (name === "[overflow]") return node;
        if (kind !== "object") return this.#child(node, doer);
        return this.#child(this.#child(this.parent[node], doer), this.frame[node]);
    }

    /**
     * @param {number} parent
     * @param {number} frame
     */
    #child(parent, frame) {
        const key = parent * this.frames.length + frame;
        const known = this.#nodeIds.get(key);
        if (known !== undefined) return known;
        const node = this.frame.push(frame) - 1;
        this.parent.push(parent);
        this.firstChild.push(NO_NODE);
        this.nextSibling.push(this.firstChild[parent]);
        this.firstChild[parent] = node;
        this.self.push(0);
        this.baseSelf.push(0);
        this.#nodeIds.set(key, node);
        return node;
    }

    #markOutermost() {
        const outermost = new Uint8Array(this.frame.length);
        const timesOnPath = new Uint32Array(this.frames.length);
        const work = [ROOT_NODE]; // a node to enter, or the complement of one to leave
        for (let node = work.pop(); node !== undefined; node = work.pop()) {
            if (node < 0) {
                timesOnPath[this.frame[~node]]--;
                continue;
            }
            outermost[node] = Number(timesOnPath[this.frame[node]]++ === 0);
            work.push(~node);
            for (let child = this.firstChild[node]; child !== NO_NODE; child = this.nextSibling[child]) {
                work.push(child);
            }
        }
        return outermost;
    }
}
