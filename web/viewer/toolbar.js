// The viewer's controls. Each only changes the address; the viewer follows that.
import { addressValue, changeAddress, isOn } from "./address.js";
import { button, choice, element, fill, handleKey } from "./dom.js";
import { hasCount, shownPart } from "./parts.js";
import { wordsFor } from "./words.js";

/** @param {string} key */
function flipSwitch(key) {
    const leavesMethod = key === "inverted" ? { method: "", module: "", line: "" } : null;
    const leavesZoom = key === "count" ? null : { zoom: "", callers: "", callees: "" };
    const off = key === "count" ? "0" : ""; // a file can open with it on
    changeAddress({ [key]: isOn(key) ? off : "1", ...leavesMethod, ...leavesZoom });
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
    const steps = [["callers", "callees"], ["method", "module", "line"], ["zoom"], ["search"]];
    const keys = steps.find((step) => step.some(addressValue)) ?? [];
    changeAddress(Object.fromEntries(keys.map((key) => [key, ""])));
}

export class Toolbar {
    #tabs = element("div", { class: "tabs" });
    #switches = element("div", { class: "switches" });
    #search = element("input", { id: "search", type: "search", placeholder: "Search  /", "aria-label": "Search" });
    element = element("div", { class: "toolbar" }, this.#tabs, this.#switches, this.#search);

    /** @param {() => void} onEnter in the search box */
    constructor(onEnter) {
        this.#search.addEventListener("input", () => changeAddress({ search: this.#search.value }, { replace: true }));
        this.#search.addEventListener("keydown", (event) => {
            if (event.key === "Escape" && !this.#search.value) this.#search.blur();
            if (event.key !== "Enter" || event.isComposing || !this.#search.value) return;
            event.preventDefault(); // or the key would also press the button that gets the focus
            onEnter();
        });
        addEventListener("keydown", (event) => {
            if (document.querySelector("dialog[open]") || this.element.closest("[hidden]")) return;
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
            (type) => changeAddress({ type, growth: "", zoom: "", callers: "", callees: "" })));
        const count = switchButton("count", `Count ${profile.count_unit}`, "Weigh by number");
        fill(this.#switches,
            profile.growth ? switchButton("growth", "Keeps growing", "Only what grew throughout the range") : null,
            profile.without_idle ? switchButton("idle", "Idle waits", "Add those that keep nobody waiting") : null,
            switchButton("mine", "My code only", wordsFor(profile.type).mineHelp),
            switchButton("inverted", "Inverted", wordsFor(profile.type).invertedHelp),
            hasCount(shownPart(profile)) ? count : null);
        // As an address holds it. A character can be typed in two halves, and the first is none by itself.
        const typed = new URLSearchParams({ text: this.#search.value }).get("text");
        if (typed !== addressValue("search")) this.#search.value = addressValue("search");
    }
}
