// The lines of the chosen method, each with its share.
import { addressValue } from "./address.js";
import { element, fill } from "./dom.js";
import { formatShare, formatValue } from "./units.js";

/**
 * @typedef {import("./call_tree.js").Source} Source
 * @typedef {import("./call_tree.js").SourceLine} SourceLine
 * @typedef {{unit: string, byCount: boolean, whole: number}} LineScale `whole` is the method's total
 */

const GITHUB_RAW_FILE = /^https:\/\/raw\.githubusercontent\.com\/([^/]+\/[^/]+)\//;

/**
 * Source Link leads to the bare file. GitHub also has a page for it, which can mark lines.
 * @param {string} link
 * @param {SourceLine} line
 */
function addressOfLine(link, [first, last]) {
    if (!GITHUB_RAW_FILE.test(link)) return link;
    const page = link.replace(GITHUB_RAW_FILE, "https://github.com/$1/blob/");
    return `${page}#L${first}${last > first ? `-L${last}` : ""}`;
}

/**
 * @param {Source} source
 * @param {SourceLine} line
 */
function placeOfLine({ path, link }, line) {
    const [first, last] = line;
    const place = `${path.split(/[/\\]/).at(-1)}:${first}${last > first ? `-${last}` : ""}`;
    if (!/^https?:\/\//i.test(link)) return element("span", { title: path }, place);
    return element("a", { href: addressOfLine(link, line), title: path, target: "_blank", rel: "noreferrer" }, place);
}

/**
 * Those that `line` in the address names, as "41" or "41-43". Without such a one, those that hold its first line.
 * @param {SourceLine[]} lines
 */
function namedLines(lines) {
    const [from, to = from] = addressValue("line").split("-").map(Number);
    const exact = lines.filter(([first, last]) => first === from && Math.max(first, last) === to);
    return exact.length > 0 ? exact : lines.filter(([first, last]) => first <= from && from <= last);
}

/**
 * @param {Source} source
 * @param {LineScale} scale
 */
function rowsOfSource(source, { unit, byCount, whole }) {
    const named = namedLines(source.lines);
    const texts = source.lines.map((line) => line[4]).filter((text) => text !== "");
    const indent = texts.reduce((least, text) => Math.min(least, text.length - text.trimStart().length), Infinity);
    return source.lines.map((line) => {
        const [, , count, value, text] = line;
        const amount = byCount ? count : value;
        const share = element("td", {}, formatValue(amount, unit), element("small", {}, formatShare(amount, whole)));
        share.style.setProperty("--share", `${whole > 0 ? (100 * amount) / whole : 0}%`);
        return element("tr", named.includes(line) ? { class: "chosen" } : {}, share,
            element("th", { scope: "row" }, placeOfLine(source, line)),
            element("td", { class: "code", title: text.trim() }, text.slice(indent)));
    });
}

export class SourceLines {
    element = element("div", { id: "lines" });

    /**
     * @param {import("./call_tree.js").Profile} profile
     * @param {import("./frames.js").Frame} method
     * @param {LineScale} scale
     */
    show(profile, { name, module }, scale) {
        const sources = profile.sources.filter((source) => source.name === name && source.module === module);
        const body = element("tbody");
        for (const row of sources.flatMap((source) => rowsOfSource(source, scale))) body.append(row);
        const title = `Lines, with what they call${profile.base ? " (not the baseline's)" : ""}`;
        this.element.hidden = sources.length === 0;
        const scroller = element("div", { tabindex: "0" }, element("table", {}, body));
        fill(this.element, element("h3", {}, title), scroller);
        const named = body.querySelector(".chosen");
        if (named instanceof HTMLElement) scroller.scrollTop = named.offsetTop - scroller.clientHeight / 2;
    }
}
