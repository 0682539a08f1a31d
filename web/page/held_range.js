// The range of the profile while nothing is selected. It follows the timeline in steps, and not at all while the graph
// is being read, since a graph that changes with each window cannot be.
import { addressValue } from "../viewer/address.js";

/** @typedef {import("./ranges.js").TimeRange} TimeRange */

/** Of its length. */
const GREATEST_LAG = 0.1;

export class HeldRange {
    #subject = "";
    /** @type {TimeRange} */
    #range = { since: 0, until: 0 };

    release() {
        this.#subject = "";
    }

    /**
     * @param {unknown} subject another one starts afresh
     * @param {TimeRange} view
     */
    follow(subject, view) {
        const { since, until } = this.#range;
        const lags = view.until - until > GREATEST_LAG * (until - since);
        const isRead = ["zoom", "method", "search"].some(addressValue);
        if (JSON.stringify(subject) !== this.#subject || (lags && !isRead)) this.#range = view;
        this.#subject = JSON.stringify(subject);
        return this.#range;
    }
}
