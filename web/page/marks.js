// Rows of links above the timeline's lanes, each as wide as the time that it stands for.
import { addressWith } from "../viewer/address.js";
import { element, refill } from "../viewer/dom.js";
import { formatRange } from "../viewer/units.js";
import { overlap, rangeKeys, recordedRanges, wholeSeconds } from "./ranges.js";

/**
 * @typedef {import("./ranges.js").TimeRange} TimeRange
 * @typedef {TimeRange & {kind: string, text: string, href: string, style: string}} Mark `style` is a list of classes
 */

const MOST_MARK_ROWS = 4;
/** Of the timeline's width. Marks that are nearer to each other take separate rows. */
const MARK_ROOM = 0.02;
/** A type that is there for less of the time than this is not always on. */
const CAPTURED_SHARE = 0.5;
const CAPTURED_TYPES = ["wall", "await", "native"];

/**
 * The stretches of the types that were recorded only now and then.
 * @param {import("./api.js").TimelineData} data
 * @returns {Mark[]}
 */
export function captureMarks(data) {
    const timeOf = (/** @type {string} */ type) =>
        recordedRanges(data, type).reduce((sum, { since, until }) => sum + until - since, 0);
    const longest = Math.max(0, ...Object.keys(data.recorded).map(timeOf));
    return CAPTURED_TYPES.filter((type) => timeOf(type) < CAPTURED_SHARE * longest).flatMap((type) =>
        recordedRanges(data, type).map(({ since, until }) => {
            const href = addressWith({ type, ...rangeKeys("", wholeSeconds(since, until)), finding: "", zoom: "" });
            return { since, until, kind: type, text: type, href, style: "capture" };
        }));
}

export class MarkStrip {
    #id;
    #marks = element("div");

    /**
     * @param {string} id
     * @param {string} title
     */
    constructor(id, title) {
        this.#id = id;
        this.element = element("div", { id, class: "marks", hidden: "" }, element("span", {}, title), this.#marks);
    }

    /**
     * @param {Mark[]} marks the most important first
     * @param {TimeRange} view
     */
    show(marks, view) {
        const length = view.until - view.since;
        /** @type {TimeRange[][]} */
        const taken = Array.from({ length: MOST_MARK_ROWS }, () => []);
        const rows = taken.map(() => element("div"));
        marks.filter(({ since, until }) => since <= view.until && until >= view.since).forEach((mark, at) => {
            const room = { since: mark.since, until: Math.max(mark.until, mark.since + MARK_ROOM * length) };
            const row = taken.findIndex((others) => others.every((other) => overlap(other, room) === 0));
            taken.at(row)?.push(room);
            const title = `${mark.text}, ${formatRange(mark.since, mark.until)}`;
            const id = `${this.#id}-${at}`;
            const link = element("a", { id, href: mark.href, class: mark.style, title }, mark.text);
            link.style.setProperty("--from", `${(100 * Math.max(mark.since - view.since, 0)) / length}%`);
            link.style.width = `${(100 * overlap(mark, view)) / length}%`;
            rows.at(row)?.prepend(link);
        });
        refill(this.#marks, ...rows.filter((row) => row.hasChildNodes()));
        this.element.hidden = !this.#marks.hasChildNodes();
    }
}
