// node run.js MODULE FUNCTION JSON: runs one exported function of a module here in headless Chromium.
// It fails on an uncaught error in the page, a breach of its content policy, or a request to another host.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [moduleName, functionName, json] = process.argv.slice(2);
const given = JSON.parse(json);
const steps = (await import(`./${moduleName}.js`))[functionName];

const browser = await chromium.launch({
    executablePath: given.chromium,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
        "--disable-sync"],
});
try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, timezoneId: "Asia/Kolkata" });
    page.setDefaultTimeout(60_000);
    const faults = [];
    page.on("pageerror", (error) => {
        faults.push(error.stack);
        page.setDefaultTimeout(1000);
    });
    page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on("console", (message) => {
        if (/Content.Security.Policy|Trusted/.test(message.text())) faults.push(message.text());
    });
    await page.route((url) => !url.href.startsWith(given.url.split("#")[0]), (route) => {
        faults.push(`request to ${route.request().url()}`);
        return route.abort();
    });
    await page.goto(given.url);
    try {
        await steps(page, given);
    } finally {
        await page.screenshot({ path: given.screenshot });
        assert.deepEqual(faults, []);
    }
} finally {
    await browser.close();
}
