// Works the daemon's page as its user does.
import { copyFile, readFile, readdir, rm } from "node:fs/promises";
import { press } from "./reading.js";

/** Waits until nothing is being loaded and `shown` is there. */
export async function settled(page, shown = "#total") {
    await page.evaluate(() => new Promise(requestAnimationFrame)); // a link's hashchange comes in a later task
    await page.locator("body:not(:has([aria-busy=true]))").locator(shown).first().waitFor();
}

export async function giveToken(page, token) {
    await page.fill("#token", token);
    await press(page, "Enter");
}

/** Follows a link to the page: `keys` is what stands after the "#". */
export async function follow(page, keys) {
    await page.evaluate((hash) => new Promise((resolve) => {
        addEventListener("hashchange", () => resolve(), { once: true });
        location.hash = hash;
    }), keys);
}

export async function openService(page, { token, service }) {
    await giveToken(page, token);
    await page.selectOption("#service", service);
    await settled(page);
}

/** Makes the page ask for news now, as it does when its tab comes to the front. Resolves once it has them. */
export async function refresh(page) {
    const answer = page.waitForResponse(/history\/services/);
    await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
    await (await answer).finished();
}

export function address(page) {
    return page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
}

/** @param {string} role "" for the selection, or "base_" */
export async function rangeIn(page, role = "") {
    const keys = await address(page);
    return [Date.parse(keys[`${role}since`]), Date.parse(keys[`${role}until`])];
}

export function rangeText(role, [since, until]) {
    return `${role}since=${new Date(since).toISOString()}&${role}until=${new Date(until).toISOString()}`;
}

export function laneTitles(page) {
    return page.locator(".lane-labels div").evaluateAll((lanes) => lanes.map((lane) => lane.firstChild.textContent));
}

/** What the timeline shows when it has all of a service's history. */
export function wholeRange({ first_ms, last_ms }) {
    return [Math.floor(first_ms / 1000) * 1000, Math.ceil(last_ms / 1000) * 1000];
}

/** Drags over a range of time, given that the timeline shows all of `history`. */
export async function drag(page, history, title, [since, until]) {
    await settled(page);
    const label = page.locator(".lane-labels div", { hasText: new RegExp(`^${title}(max|no data)`) });
    if (!(await label.isVisible())) await page.click("#all-lanes"); // on a busy machine others may tell more
    await label.scrollIntoViewIfNeeded();
    const [lane, plot] = [await label.boundingBox(), await page.locator("#plot").boundingBox()];
    const [first, last] = wholeRange(history);
    const moveTo = (time) => page.mouse.move(
        plot.x + Math.max(1, (plot.width * (time - first)) / (last - first)), lane.y + lane.height / 2);
    await moveTo(since);
    await page.mouse.down();
    await moveTo(until);
    await page.mouse.up();
    await settled(page);
}

/** Firefox's driver does not tell of a download that a script starts, so it is looked for in the folder. */
async function takeFromFolder(page, { downloads, file }) {
    for (const deadline = Date.now() + 60_000; Date.now() < deadline; await page.waitForTimeout(50)) {
        const name = (await readdir(downloads)).find((one) => one.endsWith(".html"));
        const text = name ? await readFile(`${downloads}/${name}`, "utf8").catch(() => "") : "";
        if (!text.trimEnd().endsWith("</html>")) continue;
        await copyFile(`${downloads}/${name}`, file);
        await rm(`${downloads}/${name}`);
        return name;
    }
    throw new Error("nothing was downloaded");
}

/** Saves the flame graph as `given.file`, and gives the name that the page proposed. */
export async function downloadHtml(page, given) {
    await page.click("#download summary");
    const saved = given.browser === "firefox" ? takeFromFolder(page, given) :
        page.waitForEvent("download").then((one) => one.saveAs(given.file).then(() => one.suggestedFilename()));
    return (await Promise.all([saved, page.click("#download-html")]))[0];
}
