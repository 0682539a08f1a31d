// What the viewer calls the parts of a profile. Most are made of methods that call each other, but not all.

const OF_METHODS = {
    frame: "Method",
    self: "Self",
    total: "Total",
    graph: "Flame graph",
    invertedGraph: "Leaves and their callers",
    callers: "Callers",
    callees: "Callees",
    mineHelp: "Fold framework and native frames into their callers (M)",
    invertedHelp: "Start from the leaves, and show their callers (I)",
    empty: "nothing was recorded in this time",
    /** @type {"self" | "total"} */
    firstOrder: "self",
    /** @type {[text: string, kind: import("./frames.js").FrameKind][]} */
    legend: [
        ["my code", "own"], ["framework", "framework"], ["native", "native"], ["GC, JIT", "runtime"],
        ["type", "object"],
    ],
};

/** @typedef {typeof OF_METHODS} Words */

/** @type {Record<string, Words | undefined>} */
const BY_TYPE = {
    await: { ...OF_METHODS, callers: "Awaited by", callees: "Awaits" },
    holders: {
        frame: "Root or type",
        self: "Own size",
        total: "Holds",
        graph: "Roots and what they keep alive",
        invertedGraph: "Types and their holders",
        callers: "Held by",
        callees: "Holds",
        mineHelp: "Fold the framework's types into their holders (M)",
        invertedHelp: "Start from the types, and show their holders (I)",
        empty: "the heap is empty",
        firstOrder: "total",
        legend: [["root", "root"], ["my types", "own"], ["framework", "framework"]],
    },
    pending: {
        ...OF_METHODS,
        self: "Innermost",
        graph: "Async calls and what they await",
        invertedGraph: "Innermost calls and what awaits them",
        callers: "Awaited by",
        callees: "Awaits",
        empty: "there are none",
        legend: [["my code", "own"], ["framework", "framework"]],
    },
};

/** @param {string} type of a profile */
export function wordsFor(type) {
    return BY_TYPE[type] ?? OF_METHODS;
}
