// The messages at the top of the page. Each stays until its own source takes it back.
import { element, refill } from "../viewer/dom.js";

export const problemList = element("div", { id: "problem", role: "alert", hidden: "" });

/** @type {Map<unknown, string>} */
const problemsBySource = new Map();

/**
 * @param {unknown} source
 * @param {string} message "" takes it back
 */
export function reportProblem(source, message) {
    if (message) problemsBySource.set(source, message);
    else problemsBySource.delete(source);
    problemList.hidden = problemsBySource.size === 0;
    refill(problemList, ...[...new Set(problemsBySource.values())].map((text) => element("p", {}, text)));
}
