// The entry point and the layout: routing, navigation, the clock, and connection and server warnings.

import { getUnacknowledgedAlerts } from "./alerts.js";
import { Icon, Placeholder } from "./components.js";
import { Dialogs } from "./dialogs.js";
import { LOCALES, formatDate, formatShortTime, formatTime, getTimeZone, loadCatalogs, t } from "./i18n.js";
import { DeliveriesPage } from "./pages/deliveries.js";
import { HandoverPage } from "./pages/handover.js";
import { JournalPage } from "./pages/journal.js";
import { OverviewPage } from "./pages/overview.js";
import { PlanPage } from "./pages/plan.js";
import { ReportPage } from "./pages/report.js";
import { RoadsPage } from "./pages/roads.js";
import { SourcesPage } from "./pages/sources.js";
import { StationPage } from "./pages/station.js";
import { startPolling } from "./polling.js";
import { startRouter } from "./router.js";
import { AccountButton, SignInPage, TokenDialog, refreshUser } from "./session.js";
import { notifyNewEvents } from "./sound.js";
import { html, listeners, render, savePreferences, state, updateState, useState } from "./state.js";

const PRIMARY_PAGES = { overview: OverviewPage, roads: RoadsPage, plan: PlanPage, handover: HandoverPage };
// On a phone these are in a menu.
const SECONDARY_PAGES = { journal: JournalPage, report: ReportPage, sources: SourcesPage, deliveries: DeliveriesPage };
const PAGES = { ...PRIMARY_PAGES, ...SECONDARY_PAGES, station: StationPage };
// The page that explains a server warning, by the first word of its key.
const WARNING_PAGES = { plan: "plan", weather: "sources", feed: "sources", readings: "sources", webhooks: "deliveries", deliveries: "deliveries" };

const getCurrentPage = () => (Object.hasOwn(PAGES, state.page) ? state.page : "overview");
const LoadingPage = () => html`<main><${Placeholder} /></main>`;

// Sticky elements sit below the header, whose height changes with its banners.
const headerObserver = new ResizeObserver(([{ target }]) => target.parentElement.style.setProperty("--header-height", `${target.offsetHeight}px`));
const observeHeaderHeight = (header) => header && headerObserver.observe(header);

function App() {
  const Page = state.live ? PAGES[getCurrentPage()] : state.isUnauthorized ? SignInPage : LoadingPage;
  return html`<div class="layout ${state.disconnectedAt === null ? "" : "disconnected"}">
    <header class="top" ref=${observeHeaderHeight}>
      <div class="bar">
        <a class="brand" href="#" aria-label="roadice"><img src="static/icon.svg" alt="" /><b>roadice</b><span>${t("brand")}</span></a>
        <${Navigation} key=${state.page} /><${StatusBar} /><${Preferences} />
      </div>
      ${getWarnings().map((text) => html`<p class="banner" role="alert">${text}</p>`)}
    </header>
    <${Page} key=${state.page} query=${state.query} />
    <footer class="footer">${t("guidance")} <a href="api/v1/openapi.json">API</a></footer>
    <${Dialogs} /><${TokenDialog} />
  </div>`;
}

function Navigation() {
  const [isMenuOpen, setIsMenuOpen] = useState(false);
  const currentPage = getCurrentPage();
  const alertCount = getUnacknowledgedAlerts().length;
  const renderLink = (page) => html`<a href="#${page}" aria-current=${page === currentPage && "page"} onClick=${() => setIsMenuOpen(false)}>
    <${Icon} name=${page} />${t(`page.${page}`)}${page === "overview" && alertCount > 0 && html`<span class="count">${alertCount}</span>`}
  </a>`;
  return html`<nav class="navigation">
    ${Object.keys(PRIMARY_PAGES).map(renderLink)}
    <button class=${currentPage in SECONDARY_PAGES ? "current" : ""} aria-expanded=${isMenuOpen} onClick=${() => setIsMenuOpen(!isMenuOpen)}>
      <${Icon} name="more" />${t("page.more")}
    </button>
    <div class="menu">${Object.keys(SECONDARY_PAGES).map(renderLink)}</div>
  </nav>`;
}

function renderServerWarning(key) {
  const page = WARNING_PAGES[key.split("_")[0]];
  return html`${t(`warning.${key}`)} ${page && page !== state.page && html`<a href="#${page}">${t("warning.details")}</a>`}`;
}

function getWarnings() {
  const { live, disconnectedAt, isUnauthorized } = state;
  if (disconnectedAt === null) return live?.trouble.map(renderServerWarning) ?? [];
  if (!live) return isUnauthorized ? [] : [t("error.unreachable")];
  return [t(isUnauthorized ? "warning.unauthorized" : "warning.disconnected", { time: formatShortTime(disconnectedAt) })];
}

function StatusBar() {
  const { live, now, disconnectedAt } = state;
  const connection = disconnectedAt === null ? "live" : "offline";
  const utcLabel = getTimeZone() === "UTC" && html`<span class="utc">UTC</span>`; // for screens that hide the date and the zone
  return html`<div class="status">
    ${live?.exercise && html`<span class="tag simulation" title=${t("simulation.long")}>${t("simulation")}</span>`}
    ${live && html`<span class="connection ${connection}">${t(connection)}</span>`}
    ${now > 0 && html`<time><b>${formatTime(now)}</b><small>${formatDate(now)}<br />${getTimeZone()}</small>${utcLabel}</time>`}
  </div>`;
}

function Preferences() {
  const createToggle = (key, first, second) => () => savePreferences({ [key]: state[key] === first ? second : first });
  return html`<div class="preferences">
    <button class="flat" title=${t("sound")} aria-pressed=${state.sound === "on"} onClick=${createToggle("sound", "on", "off")}>
      <${Icon} name="sound_${state.sound}" />
    </button>
    <button class="flat" title=${t("theme")} onClick=${createToggle("theme", "dark", "light")}><${Icon} name="theme" /></button>
    <button class="flat" onClick=${createToggle("language", "en", "zh")}>${t("other_language")}</button>
    <${AccountButton} />
  </div>`;
}

function getTitlePrefix() {
  if (state.disconnectedAt !== null) return `${t("offline")} · `;
  const alertCount = getUnacknowledgedAlerts().length;
  return alertCount ? `(${alertCount}) ` : "";
}

function renderApp() {
  document.title = `${getTitlePrefix()}roadice`;
  for (const [name, value] of Object.entries({ lang: LOCALES[state.language], "data-theme": state.theme })) {
    // Setting a root attribute restyles the whole page, even if its value is unchanged.
    if (document.documentElement.getAttribute(name) !== value) document.documentElement.setAttribute(name, value);
  }
  render(html`<${App} />`, document.getElementById("console"));
}

// The font is loaded first because text on a canvas is not redrawn when a font arrives.
await Promise.all([loadCatalogs(), document.fonts.load("1em Inter").catch(console.warn)]);
startRouter();
listeners.push(renderApp, notifyNewEvents);
addEventListener("resize", () => updateState());
renderApp();
startPolling();
refreshUser();
