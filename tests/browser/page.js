// The daemon's page, on the history that tests/live/test_page.py makes.
import assert from "node:assert/strict";
import { frameAt, press, tableNames, tableRows } from "./reading.js";

const LANE_HEIGHT = 34;
const [CPU_LANE, EXCEPTION_LANE] = [0, 4];

function settled(page) {
    return page.waitForFunction(() => document.querySelectorAll("[aria-busy=false]").length === 2);
}

async function giveToken(page, token) {
    await page.fill("#token", token);
    await press(page, "Enter");
}

async function openService(page, { token, service }) {
    await giveToken(page, token);
    await page.selectOption("#service", service);
    await settled(page);
}

/** Drags over a range of time, given that the timeline shows all of `history`. */
async function drag(page, history, lane, [since, until]) {
    const box = await page.locator("#plot").boundingBox();
    const [first, last] = [Math.floor(history.first_ms / 1000) * 1000, Math.ceil(history.last_ms / 1000) * 1000];
    const moveTo = (time) =>
        page.mouse.move(box.x + (box.width * (time - first)) / (last - first), box.y + (lane + 0.5) * LANE_HEIGHT);
    await moveTo(since);
    await page.mouse.down();
    await moveTo(until);
    await page.mouse.up();
    await settled(page);
}

export async function spikeIsFoundAndCompared(page, given) {
    await openService(page, given);
    await drag(page, given.history, CPU_LANE, given.calm);
    const calm = await tableNames(page);
    assert(calm.length > 0 && !calm.includes("Apps.Spike.Guilty"), calm.join());
    await drag(page, given.history, CPU_LANE, given.spike);
    assert.equal((await tableNames(page))[0], "Apps.Spike.Guilty");

    await page.click("#compare");
    await drag(page, given.history, CPU_LANE, given.calm);
    const rows = await tableRows(page);
    assert.equal(rows[0][0], "Apps.Spike.Guilty");
    assert.match(rows[0][1], /^\+.* new$/);
    await page.reload();
    await settled(page);
    assert.deepEqual(await tableRows(page), rows);

    await page.click("#base_remove");
    await drag(page, given.history, EXCEPTION_LANE, [given.history.first_ms + 100, given.history.last_ms]);
    assert.equal(await page.textContent("#total"), `${given.throws} throws`);
}

export async function downloadOpensWithoutTheDaemon(page, given) {
    await openService(page, given);
    await drag(page, given.history, CPU_LANE, given.spike);
    const rows = await tableRows(page);
    await page.click("#download summary");
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download-html")]);
    assert.match(download.suggestedFilename(), /^shop-cpu-\d{8}T\d{6}Z\.html$/);
    await download.saveAs(given.file);
    await page.unrouteAll();
    await page.context().setOffline(true);
    await page.goto(`file://${given.file}`);
    assert.deepEqual(await tableRows(page), rows);
}

export async function hostileNamesStayText(page, given) {
    await giveToken(page, "wrong");
    await page.getByText("That token was refused").waitFor();
    await openService(page, given);
    assert.equal(await page.title(), `${given.service} · dotprof`);
    await page.click("#type-exceptions");
    await settled(page);
    await page.fill("#search", given.method);
    const [name] = await tableNames(page);
    assert(name.includes(given.method), name);
    await page.click("#methods tbody button");
    await page.reload();
    await settled(page);
    assert.equal(await page.textContent("#caption h2"), name);
    assert.equal((await frameAt(page, "#callees", 0, 0.5))[0], name);
    assert.equal(await page.locator("img, body script").count(), 0);
    assert(!page.url().includes(given.token));
}

export async function emptyPageFillsByItself(page, { token, pid }) {
    await giveToken(page, token);
    await page.getByText("No history yet.").waitFor();
    process.kill(pid, "SIGCONT");
    await settled(page);
    assert.equal(await page.inputValue("#service"), "shop");
}

export async function keyboardPicksRanges(page, given) {
    await openService(page, given);
    const selection = () => ["since", "until"].map((end) =>
        Date.parse(new URLSearchParams(new URL(page.url()).hash.slice(1)).get(end)));
    await page.focus("#plot");
    await press(page, "ArrowLeft");
    const [since, until] = selection();
    assert.equal(until, Math.ceil(given.history.last_ms / 1000) * 1000);
    await press(page, "ArrowLeft", "ArrowLeft", "Shift+ArrowRight");
    assert.deepEqual(selection(), [since - 2 * (until - since), since]);

    await page.goto(`${given.url}#service=absent`);
    await page.getByText("There is no history of “absent”.").waitFor();
}

/** On the history that tests/live/test_vitals.py makes. */
export async function vitalsAreShown(page) {
    const laneTitles = () => page.locator(".lane-labels div").evaluateAll((lanes) =>
        lanes.map((lane) => lane.firstChild.textContent));
    await page.selectOption("#service", "starved");
    await page.locator(".lane-labels div", { hasText: /^Pool queuemax [345]\d\d$/ }).waitFor();
    assert(!(await laneTitles()).includes("Requests") && !(await laneTitles()).includes("Descriptors"));
    await page.click("#all-lanes");
    await page.locator(".lane-labels div", { hasText: "Descriptors" }).waitFor();
    await page.click("#all-lanes");

    await page.selectOption("#service", "web");
    await page.locator(".lane-labels div", { hasText: "In flight" }).waitFor();
    await page.getByText("some in flight for long").click();
    const cells = await page.locator("#requests tr", { hasText: "GET /fail" }).locator("td").allTextContents();
    assert(/^[1-9]/.test(cells[1]) && cells[2] === cells[1], cells.join());
    await settled(page);
}
