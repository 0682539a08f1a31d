// The daemon's history routes. Paths are relative, so the page also works under a proxy's prefix.
import { element } from "../viewer/dom.js";
import { askForToken, tokenHeaders } from "./token.js";

/**
 * @typedef {{name: string, first_ms: number, last_ms: number, types: string[]}} Service
 * @typedef {Record<string, (number | null)[] | undefined>} SeriesByName
 * @typedef {{since_ms: number, until_ms: number, series: SeriesByName, vitals?: SeriesByName}} TimelineData
 */

/**
 * Throws an Error whose message is meant for the user.
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {AbortSignal | null} signal
 */
async function requestHistory(route, query, signal = null) {
    const url = `api/history/${route}?${new URLSearchParams(query).toString().replaceAll("+", "%20")}`;
    for (;;) {
        const response = await fetch(url, { headers: tokenHeaders(), signal }).catch((reason) => {
            throw new Error("The daemon does not answer. Is it still running?", { cause: reason });
        });
        if (response.ok) return response;
        if (response.status !== 401) throw new Error((await response.text()).trim() || `HTTP ${response.status}`);
        await askForToken();
    }
}

/** @returns {Promise<Service[]>} */
export async function fetchServices() {
    return (await (await requestHistory("services", {})).json()).services;
}

/**
 * Saves a profile as a file. A plain link could not carry the token.
 * @param {Record<string, string>} query
 */
export async function downloadProfile(query) {
    const response = await requestHistory("profile", query);
    const download = /filename="([^"]+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "profile";
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Loads one route, for the latest query only: a repeat is not sent, and an earlier request is abandoned.
 * @template Data
 */
export class Loader {
    #route;
    #onData;
    #key = "";
    #abort = new AbortController();

    /**
     * @param {string} route
     * @param {(data: Data) => void} onData
     */
    constructor(route, onData) {
        this.#route = route;
        this.#onData = onData;
    }

    /** Abandons the request, and lets the next load repeat its query. */
    forget() {
        this.#abort.abort();
        this.#key = "";
    }

    /**
     * @param {Record<string, string>} query
     * @param {HTMLElement | null} waiting is marked as busy meanwhile
     */
    async load(query, waiting) {
        if (JSON.stringify(query) === this.#key) return;
        this.forget();
        this.#key = JSON.stringify(query);
        const { signal } = this.#abort = new AbortController();
        waiting?.setAttribute("aria-busy", "true");
        try {
            this.#onData(await (await requestHistory(this.#route, query, signal)).json());
            waiting?.setAttribute("aria-busy", "false");
        } catch (reason) {
            if (signal.aborted) return;
            this.forget();
            throw reason;
        }
    }
}
