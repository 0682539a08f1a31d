// The viewer's controls. Each only changes the address; the viewer follows that.
import { addressValue, changeAddress } from "./address.js";
import { button, choice, element, fill, handleKey } from "./dom.js";
import { wordsFor } from "./words.js";

/** @param {string} key a switch in the address */
export function isOn(key) {
    return addressValue(key) === "1";
}

/** @param {string} key */
function flipSwitch(key) {
    const leavesMethod = key === "inverted" ? { method: "", module: "" } : null;
    const leavesZoom = key === "count" ? null : { zoom: "", callers: "", callees: "" };
    changeAddress({ [key]: isOn(key) ? "" : "1", ...leavesMethod, ...leavesZoom });
}

/**
 * @param {string} key
 * @param {string} text
 * @param {string} title
 */
function switchButton(key, text, title) {
    return button({ id: key, title, "aria-pressed": String(isOn(key)) }, () => flipSwitch(key), text);
}

/** Undoes the narrowest part of the view: a zoom, else the chosen method, else the search. */
function stepBack() {
    const steps = [["callers", "callees"], ["method", "module"], ["zoom"], ["search"]];
    const keys = steps.find((step) => step.some(addressValue)) ?? [];
    changeAddress(Object.fromEntries(keys.map((key) => [key, ""])));
}

export class Toolbar {
    #tabs = element("div", { class: "tabs" });
    #switches = element("div", { class: "switches" });
    #search = element("input", { id: "search", type: "search", placeholder: "Search  /", "aria-label": "Search" });
    element = element("div", { class: "toolbar" }, this.#tabs, this.#switches, this.#search);

    constructor() {
        this.#search.addEventListener("input", () => changeAddress({ search: this.#search.value }, { replace: true }));
        this.#search.addEventListener("keydown", (event) => {
            if (event.key === "Escape" && !this.#search.value) this.#search.blur();
        });
        addEventListener("keydown", (event) => {
            if (document.querySelector("dialog[open]")) return;
            handleKey(event, {
                "/": () => this.#search.focus(),
                i: () => flipSwitch("inverted"),
                m: () => flipSwitch("mine"),
                Escape: stepBack,
            });
        });
    }

    /**
     * @param {string[]} types
     * @param {import("./call_tree.js").Profile} profile
     */
    show(types, profile) {
        const options = types.map((type) => /** @type {[string, string]} */ ([type, profile.type_titles[type]]));
        fill(this.#tabs, choice("type", "Profile type", options, profile.type,
            (type) => changeAddress({ type, zoom: "", callers: "", callees: "" })));
        const hasCount = profile.unit === "nanoseconds" || profile.unit === "bytes";
        fill(this.#switches,
            switchButton("mine", "My code only", wordsFor(profile.type).mineHelp),
            switchButton("inverted", "Inverted", wordsFor(profile.type).invertedHelp),
            hasCount ? switchButton("count", `Count ${profile.count_unit}`, "Weigh by number") : null);
        if (this.#search.value !== addressValue("search")) this.#search.value = addressValue("search");
    }
}
