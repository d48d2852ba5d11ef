// Signing in and out. A token is stored only after the server has accepted it, so a mistyped one never replaces a good one.

import { getJson } from "./api.js";
import { Icon } from "./components.js";
import { InputError, t } from "./i18n.js";
import { Field, FormDialog } from "./modal.js";
import { html, state, updateState } from "./state.js";

export async function refreshUser() {
  updateState({ user: await getJson("me").catch(() => null) });
}

async function signIn(form) {
  const token = form.token.trim();
  if (!/^[!-~]+$/.test(token)) throw new InputError(t("token.rejected")); // fetch throws on other characters in a header
  const user = await getJson("me", {}, { token }).catch((error) => {
    throw error.status === 401 ? new InputError(t("token.rejected")) : error;
  });
  if (state.tokenPrompt === "write" && user.role === "reader") throw new InputError(t("token.read_only"));
  sessionStorage.token = token;
  updateState({ user, mutationCount: state.mutationCount + 1 });
}

/** Forget the token, and reload the page so that none of its data stay in memory. */
function signOut() {
  sessionStorage.removeItem("token");
  location.reload();
}

export function AccountButton() {
  const { user, isUnauthorized } = state;
  if (!sessionStorage.token && !user?.name && !isUnauthorized && user?.role !== "reader") return null;
  const openDialog = () => updateState({ tokenPrompt: isUnauthorized ? "required" : "change" });
  return html`<button class="flat" title=${t("token.account")} onClick=${openDialog}><${Icon} name="user" /></button>`;
}

export function SignInPage() {
  return html`<main>
    <div class="card empty">
      <p>${t("token.required")}</p>
      <p><button class="primary" onClick=${() => updateState({ tokenPrompt: "required" })}>${t("token.sign_in")}</button></p>
    </div>
  </main>`;
}

export function TokenDialog() {
  const { tokenPrompt, user } = state;
  if (!tokenPrompt) return null;
  const signOutButton = sessionStorage.token && html`<button type="button" class="flat leading" onClick=${signOut}>${t("token.sign_out")}</button>`;
  return html`<${FormDialog} titleKey="token.title" isWrite=${false} actions=${signOutButton}
    onSubmit=${signIn} onClose=${() => updateState({ tokenPrompt: null })}>
    ${user && tokenPrompt !== "required" &&
    html`<p class="strong">${t("token.user", { name: user.name ?? t("token.shared"), role: t(`token.role.${user.role}`) })}</p>`}
    <p>${t(`token.${tokenPrompt}`)}</p>
    <${Field} name="token" type="password" required autocomplete="off" />
  <//>`;
}
