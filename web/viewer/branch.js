// The boxes of a flame graph. A branch finds its children only when asked, so the cost of a view follows what is
// wide enough to draw, not the size of the profile.
import { NO_NODE, ROOT_NODE } from "./call_tree.js";
import { hashText } from "./frames.js";

/**
 * @typedef {import("./call_tree.js").CallTree} CallTree
 *
 * @typedef {object} Walk
 * @property {CallTree} tree
 * @property {boolean} towardsCallers
 * @property {number[]} values by node
 * @property {number[]} bases
 * @property {number} [cutFrame] its calls are part of the root, and so nobody's callees
 */

const PATH_KEY_DIGITS = 5;

export class Branch {
    value = 0;
    base = 0;
    /** @type {number[]} pairs: a node merged into this branch, and the node whose value it carries */
    #members = [];
    /** @type {Branch[] | null} */
    #children = null;

    /**
     * @param {Walk} walk
     * @param {number} frameId
     * @param {Branch | null} parent
     */
    constructor(walk, frameId, parent) {
        this.walk = walk;
        this.frameId = frameId;
        this.parent = parent;
    }

    get frame() {
        return this.walk.tree.frames[this.frameId];
    }

    /** Both sides of a comparison take room, so that what has gone can still be seen. */
    get weight() {
        return this.value + this.base;
    }

    /** Widest first. */
    get children() {
        this.#children ??= this.#grow();
        return this.#children;
    }

    /** The branches from the root to this one. */
    get lineage() {
        const line = [];
        for (let at = /** @type {Branch | null} */ (this); at; at = at.parent) line.push(at);
        return line.reverse();
    }

    /** A short form of the way here, for the address. */
    get path() {
        return this.lineage.slice(1).map(pathKey).join("");
    }

    /**
     * The branch at `path`, or the last one on the way that this profile has.
     * @param {string} path
     */
    follow(path) {
        /** @type {Branch} */
        let found = this;
        for (let at = 0; at < path.length; at += PATH_KEY_DIGITS) {
            const next = found.children.find((child) => path.startsWith(pathKey(child), at));
            if (!next) break;
            found = next;
        }
        return found;
    }

    /**
     * @param {number} node
     * @param {number} origin
     */
    add(node, origin) {
        this.#members.push(node, origin);
        this.value += this.walk.values[origin];
        this.base += this.walk.bases[origin];
    }

    #grow() {
        const { tree, towardsCallers, cutFrame } = this.walk;
        /** @type {Map<number, Branch>} */
        const byFrame = new Map();
        const place = (/** @type {number} */ node, /** @type {number} */ origin) => {
            let child = byFrame.get(tree.frame[node]);
            if (!child) byFrame.set(tree.frame[node], child = new Branch(this.walk, tree.frame[node], this));
            child.add(node, origin);
        };
        for (let at = 0; at < this.#members.length; at += 2) {
            const node = this.#members[at];
            const origin = this.#members[at + 1];
            if (towardsCallers) {
                const next = node === ROOT_NODE ? origin : tree.parent[node]; // an inverted root leads to the leaves
                if (next !== ROOT_NODE) place(next, origin);
                continue;
            }
            for (let child = tree.firstChild[node]; child !== NO_NODE; child = tree.nextSibling[child]) {
                if (tree.frame[child] !== cutFrame) place(child, child);
            }
        }
        this.#members = [];
        return [...byFrame.values()].filter((child) => child.weight > 0).sort((a, b) => b.weight - a.weight);
    }
}

/** @param {Branch} branch */
function pathKey({ frame }) {
    const hash = hashText(frame.name + frame.module) % 36 ** PATH_KEY_DIGITS;
    return hash.toString(36).padStart(PATH_KEY_DIGITS, "0");
}

/**
 * Everything, from the threads' roots to the leaves.
 * @param {CallTree} tree
 */
export function topDownRoot(tree) {
    return methodRoot(tree, tree.frame[ROOT_NODE], false);
}

/**
 * Everything, from the leaves to their callers.
 * @param {CallTree} tree
 */
export function invertedRoot(tree) {
    const walk = { tree, towardsCallers: true, values: tree.self, bases: tree.baseSelf };
    const root = new Branch(walk, tree.frame[ROOT_NODE], null);
    for (let node = 1; node < tree.frame.length; node++) {
        if (tree.self[node] > 0 || tree.baseSelf[node] > 0) root.add(ROOT_NODE, node);
    }
    return root;
}

/**
 * One method, wherever it is called, with its callers or its callees. Where it is in a stack several times, the stack
 * counts once, for the innermost call: so its callers are all there, and its self is the table's.
 * @param {CallTree} tree
 * @param {number} frameId
 * @param {boolean} towardsCallers
 */
export function methodRoot(tree, frameId, towardsCallers) {
    const [values, bases] = [tree.self, tree.baseSelf].map((self) => tree.sumUp(self, frameId));
    const root = new Branch({ tree, towardsCallers, values, bases, cutFrame: frameId }, frameId, null);
    for (let node = 0; node < tree.frame.length; node++) {
        if (tree.frame[node] === frameId) root.add(node, node);
    }
    return root;
}
