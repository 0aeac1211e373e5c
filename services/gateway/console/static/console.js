// Refreshes the elements marked data-live on each server-sent event from /live. Every page also works without this script.
"use strict";

const reconnectDelayMilliseconds = 1000;
// A form that starts a download does not unload the page, so refreshes resume this long after a submit.
const submitTimeoutMilliseconds = 5000;

// The server's last markup for each live region, by id. The DOM cannot be compared instead, since user interaction changes it.
const serverHTML = new Map();

let isRefreshing = false, isRefreshPending = false, isSubmitting = false, eventSource = null, reconnectTimer = 0;

// updateRegion replaces a region's content if the server's markup has changed, and restores the focus.
function updateRegion(region, fetched) {
  if (!fetched || fetched.innerHTML === serverHTML.get(region.id)) return;
  serverHTML.set(region.id, fetched.innerHTML);
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const isFocused = (e) => e.id === focused.id && e.getAttribute("href") === focused.getAttribute("href") && e.checkVisibility();
  region.replaceChildren(...fetched.childNodes);
  if (focused) ([...region.querySelectorAll("a, button")].find(isFocused) ?? document.querySelector("main")).focus({ preventScroll: true });
  if (region.hasAttribute("data-announce")) document.getElementById("status").textContent = region.textContent;
}

// refreshPage fetches the page again. It replaces all of <main> if the template or data-version has changed.
async function refreshPage() {
  const response = await fetch(location.href, { headers: { "Devir-Refresh": "1" } });
  if (response.redirected) return location.assign(response.url);
  if (response.status === 429 || response.status >= 500) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (isSubmitting) return;
  const main = document.querySelector("main"), fetchedMain = page.querySelector("main");
  if (fetchedMain.className !== main.className || fetchedMain.dataset.version !== main.dataset.version) {
    main.replaceWith(fetchedMain);
    document.title = document.getElementById("status").textContent = page.title;
    fetchedMain.focus();
    scrollTo(0, 0);
    showNotice("changed");
    restoreDrafts();
  }
  for (const region of document.querySelectorAll("[data-live]")) updateRegion(region, page.getElementById(region.id));
}

// requestRefresh runs one refresh at a time, and none while a form is being submitted.
async function requestRefresh() {
  isRefreshPending = isRefreshing;
  if (isRefreshing || isSubmitting) return;
  isRefreshing = true;
  const failed = await refreshPage().then(() => false, () => true);
  document.getElementById("offline").hidden = !failed || isSubmitting;
  isRefreshing = false;
  if (isRefreshPending) requestRefresh();
}

// connectEventSource keeps a connection only while the page is visible, since browsers allow few per origin.
function connectEventSource() {
  eventSource?.close();
  clearTimeout(reconnectTimer);
  if (document.hidden) return;
  eventSource = new EventSource("/live");
  eventSource.onmessage = requestRefresh;
  eventSource.onerror = () => {
    eventSource.close();
    reconnectTimer = setTimeout(() => { requestRefresh(); connectEventSource(); }, reconnectDelayMilliseconds);
  };
}

// An authorization code is valid once, so a tap must not submit the form a second time.
for (const form of document.querySelectorAll("form[data-autosubmit]")) {
  form.querySelector("button").disabled = true;
  form.submit();
}

if (document.body.hasAttribute("data-watch")) {
  for (const region of document.querySelectorAll("[data-live]")) serverHTML.set(region.id, region.innerHTML);
  connectEventSource();
  document.addEventListener("visibilitychange", connectEventSource);
  document.addEventListener("submit", () => {
    isSubmitting = true;
    setTimeout(() => { isSubmitting = false; }, submitTimeoutMilliseconds);
  });
}
