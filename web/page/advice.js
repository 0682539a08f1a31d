// What to know before reading a profile on the page.
import { addressValue, isOn } from "../viewer/address.js";
import { element } from "../viewer/dom.js";
import { captureMarks } from "./marks.js";

/** @param {string} word */
function shellWord(word) {
    return /^\w[\w.-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * @param {import("./api.js").Service} service
 * @param {string} type on show
 * @param {import("./api.js").TimelineData} timeline
 * @returns {import("../viewer/dom.js").Content[]}
 */
export function adviceOn({ name, types }, type, timeline) {
    if (type === "alloc" && isOn("growth") && !addressValue("finding")) {
        const command = (/** @type {string} */ text) => element("code", { class: "command" }, `dotprof ${text}`);
        const wanted = [...types.filter((one) => ["cpu", "alloc", "exceptions", "locks"].includes(one)), "heap"];
        return ["This is all that was allocated, and most of it died young. It does not tell why memory grows. ",
            "To see what keeps growing from now on, run ", command(`set ${shellWord(name)} types=${wanted.join()}`),
            ". To see who holds the heap now, run ", command(`snapshot ${shellWord(name)}`), "."];
    }
    if (captureMarks(timeline).some(({ kind }) => kind === type)) {
        return [`“${type}” was recorded only at the times marked under Captures, and the figures cover only those.`];
    }
    return [];
}
