// The token that a daemon may ask for. It is kept for this tab only, and never goes into the address.
import { element } from "../viewer/dom.js";

const TOKEN_KEY = "dotprof-token";

/** @type {Promise<void> | null} requests that are refused together share one question */
let openQuestion = null;

/** @returns {Record<string, string>} */
export function tokenHeaders() {
    const token = sessionStorage.getItem(TOKEN_KEY);
    return token ? { Authorization: `Bearer ${token}` } : {};
}

/** Resolves once the user has given a token. */
export function askForToken() {
    openQuestion ??= new Promise((resolve) => {
        const wasRefused = sessionStorage.getItem(TOKEN_KEY) !== null;
        const field = element("input", {
            id: "token", type: "password", required: "", pattern: "\\s*[ -~]+\\s*", "aria-label": "Token",
        });
        const form = element("form", {}, field, element("button", {}, "Continue"));
        const dialog = element("dialog", { id: "token-dialog", "aria-label": "Token" },
            element("h2", {}, wasRefused ? "That token was refused" : "This daemon needs a token"),
            element("p", {}, "Paste the content of the file that its ", element("code", {}, "listen_token_file"),
                " setting names."), form);
        dialog.addEventListener("close", () => dialog.showModal());
        form.addEventListener("submit", (event) => {
            event.preventDefault();
            sessionStorage.setItem(TOKEN_KEY, field.value.trim());
            dialog.remove();
            openQuestion = null;
            resolve();
        });
        document.body.append(dialog);
        dialog.showModal();
    });
    return openQuestion;
}
