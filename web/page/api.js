// The daemon's routes. Paths are relative, so the page also works under a proxy's prefix.
import { element } from "../viewer/dom.js";
import { afterPress } from "./press.js";
import { reportProblem } from "./problems.js";
import { askForToken, tokenHeaders } from "./token.js";

/**
 * @typedef {{name: string, first_ms: number, last_ms: number, types: string[]}} Service
 * @typedef {Record<string, (number | null)[] | undefined>} SeriesByName
 * @typedef {Record<string, string>} Query in which "" stands for an absent parameter
 *
 * @typedef {object} TimelineData
 * @property {number} since_ms
 * @property {number} until_ms
 * @property {SeriesByName} series
 * @property {SeriesByName} [vitals]
 * @property {Record<string, [since: number, until: number][] | undefined>} recorded by profile type
 */

const PATIENCE = 4000;
/** The daemon answers one request at a time, so a slow one waits this many times its length to be repeated. */
const REST_FACTOR = 10;
const NO_ANSWER = "The daemon does not answer. Is it still running?";
const STILL_WAITING = "Still waiting for the daemon. What is shown may be out of date.";

/**
 * @param {string} url
 * @param {AbortSignal | null} signal
 */
async function fetchPatiently(url, signal) {
    const source = Symbol();
    const timer = setTimeout(() => reportProblem(source, STILL_WAITING), PATIENCE);
    try {
        return await fetch(url, { headers: tokenHeaders(), signal });
    } catch (reason) {
        throw new Error(NO_ANSWER, { cause: reason });
    } finally {
        clearTimeout(timer);
        reportProblem(source, "");
    }
}

/** @param {Response} response the daemon's errors are plain text; anything else is a proxy's own page */
async function refusalText(response) {
    const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
    return (isPlain && (await response.text()).trim()) || `${NO_ANSWER} (HTTP ${response.status})`;
}

/**
 * Throws an Error whose message is meant for the user.
 * @param {string} route below api/
 * @param {Query} query
 * @param {AbortSignal | null} signal
 */
async function requestRoute(route, query, signal = null) {
    const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== ""));
    for (;;) {
        const response = await fetchPatiently(`api/${route}?${given.toString().replaceAll("+", "%20")}`, signal);
        if (response.ok) return response;
        if (response.status !== 401) throw new Error(await refusalText(response));
        await askForToken();
    }
}

/**
 * Saves a profile as a file. A plain link could not carry the token.
 * @param {Query} query
 */
export async function downloadProfile(query) {
    const response = await requestRoute("history/profile", query);
    const download = /filename="([^"]+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "profile";
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Loads one route, for the latest subject only: a repeat is not sent, and an earlier request is abandoned.
 * @template Data
 */
export class Loader {
    #route;
    #onData;
    #waiting;
    #isQuiet;
    /** Why the last request failed; "" if it did not. */
    problem = "";
    #subject = "";
    /** When the answer came; Infinity until then. */
    #answeredAt = Infinity;
    #took = 0;
    #abort = new AbortController();

    /**
     * @param {string} route below api/
     * @param {(data: Data | null) => void} onData gets null for a request that has failed
     * @param {{waiting?: HTMLElement, isQuiet?: boolean}} options `waiting` is marked as busy until a new subject has
     *     come. A quiet loader leaves it to its owner to show `problem`.
     */
    constructor(route, onData, { waiting, isQuiet = false } = {}) {
        this.#route = route;
        this.#onData = onData;
        this.#waiting = waiting;
        this.#isQuiet = isQuiet;
    }

    /** Abandons the request, and lets the next load repeat it. */
    forget() {
        this.#abort.abort();
        this.#subject = this.problem = "";
        this.#waiting?.setAttribute("aria-busy", "false");
        reportProblem(this, "");
    }

    /**
     * @param {Query} query
     * @param {{subject?: unknown, maxAge?: number}} options an older answer on the same subject is asked for again
     */
    async load(query, { subject = query, maxAge = Infinity } = {}) {
        const isNew = JSON.stringify(subject) !== this.#subject;
        const askedAt = performance.now();
        if (!isNew && askedAt - this.#answeredAt < (maxAge && Math.max(maxAge, REST_FACTOR * this.#took))) return;
        this.#abort.abort();
        const { signal } = this.#abort = new AbortController();
        this.#subject = JSON.stringify(subject);
        this.#answeredAt = Infinity;
        if (isNew) this.#waiting?.setAttribute("aria-busy", "true");
        const { data, problem } = await requestRoute(this.#route, query, signal).then((response) => response.json())
            .then((answer) => ({ data: answer, problem: "" }), (reason) => ({ data: null, problem: reason.message }));
        await afterPress();
        if (signal.aborted) return;
        this.#answeredAt = performance.now();
        this.#took = this.#answeredAt - askedAt;
        if (problem) this.#subject = "";
        this.problem = problem;
        if (!this.#isQuiet) reportProblem(this, problem);
        this.#waiting?.setAttribute("aria-busy", "false");
        this.#onData(data);
    }
}
