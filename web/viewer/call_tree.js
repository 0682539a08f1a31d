// A profile, and the one it is compared with, as one tree of calls in flat arrays.
import { frameKind } from "./frames.js";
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
 * @property {number} start_ms
 * @property {number} end_ms
 * @property {string} source
 * @property {number} unattributed_bytes what is older than a heap or native profile
 * @property {string[]} warnings
 * @property {string[]} remarks worth knowing, though nothing is wrong
 * @property {[name: string, module: string, isOwn: boolean][]} frames
 * @property {number[]} nodes depth, frame, own count and own value of each call, callers before their callees
 * @property {number[]} unowned the calls, by their place in `nodes`, for which none of the user's methods answers
 * @property {Source[]} sources
 * @property {Profile} [base] what to compare with
 * @property {number} [base_scale] the factor that makes the base's values comparable
 *
 * @typedef {{byCount: boolean, ownCodeOnly: boolean}} TreeOptions
 */

export const ROOT_NODE = 0;
export const NO_NODE = -1;
const ROOT_FRAME = 0;
const FOLDED_FRAME = 1;
const NODE_FIELDS = 4;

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

    /**
     * @param {Profile} profile
     * @param {TreeOptions} options
     */
    constructor(profile, options) {
        this.unit = options.byCount ? profile.count_unit : profile.unit;
        this.words = wordsFor(profile.type);
        this.compared = profile.base !== undefined;
        const frameIds = this.#addFrames(profile);
        const baseFrameIds = profile.base ? this.#addFrames(profile.base) : [];
        this.#addNodes(profile, frameIds, this.self, 1, options);
        if (profile.base) this.#addNodes(profile.base, baseFrameIds, this.baseSelf, profile.base_scale ?? 1, options);
        this.#nodeIds.clear();
        this.total = this.#sumUp(this.self);
        this.baseTotal = this.#sumUp(this.baseSelf);
        /** 1 for a node with no caller of the same frame. Summing only these counts recursion once. */
        this.outermost = this.#markOutermost();
    }

    /**
     * @param {string} name
     * @param {string} module
     */
    findFrame(name, module) {
        const id = this.frames.findLastIndex((frame) => frame.name === name && frame.module === module);
        return id > ROOT_FRAME ? id : undefined;
    }

    /**
     * The sum of the stacks that hold a marked frame.
     * @param {Uint8Array} marked by frame
     */
    totalUnder(marked) {
        const covered = new Uint8Array(this.frame.length);
        let sum = 0;
        for (let node = 1; node < covered.length; node++) {
            covered[node] = covered[this.parent[node]] | marked[this.frame[node]];
            if (covered[node]) sum += this.self[node];
        }
        return sum;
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
        const ownerless = new Set(ownCodeOnly ? unowned : []);
        const path = [ROOT_NODE];
        for (let at = 0; at < nodes.length; at += NODE_FIELDS) {
            const depth = nodes[at];
            const frame = frameIds[nodes[at + 1]];
            const node = ownCodeOnly ? this.#foldedChild(path[depth], frame) : this.#child(path[depth], frame);
            const value = nodes[at + (byCount ? 2 : 3)] * scale;
            path[depth + 1] = node;
            if (value === 0) continue;
            const lacksOwner = node === ROOT_NODE || ownerless.has(at / NODE_FIELDS);
            sums[lacksOwner ? this.#ownerlessChild(path[depth], frame) : node] += value;
        }
    }

    /**
     * The end of a stack that is the framework's doing, even where a method of the user's passed the call on.
     * @param {number} parent
     * @param {number} frame
     */
    #ownerlessChild(parent, frame) {
        const { kind } = this.frames[frame];
        if (kind === "runtime" || kind === "marker") return this.#child(parent, frame);
        const framework = this.#child(parent, FOLDED_FRAME);
        return kind === "object" ? this.#child(framework, frame) : framework;
    }

    /**
     * Framework and native frames become part of their caller.
     * @param {number} parent
     * @param {number} frame
     */
    #foldedChild(parent, frame) {
        const { kind } = this.frames[frame];
        if (kind === "framework" || kind === "native") return parent;
        const lacksOwner = parent === ROOT_NODE && kind === "object";
        return this.#child(lacksOwner ? this.#child(ROOT_NODE, FOLDED_FRAME) : parent, frame);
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

    /** @param {number[]} self */
    #sumUp(self) {
        const total = self.slice();
        for (let node = total.length - 1; node > ROOT_NODE; node--) total[this.parent[node]] += total[node];
        return total;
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
