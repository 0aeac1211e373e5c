// Keeps what a person types into a form[data-draft] until the server has processed the form. draft_store.js is the storage.
// Such a form has autocomplete="off": after Back, the browser would otherwise refill it under a new idempotency key.
"use strict";

const submittedKey = "devir_submitted";

const getStorageKey = (form) => `${keyPrefix}${form.elements.person.value} ${form.dataset.draft}`;
const getPageVersion = () => document.querySelector("main").dataset.version;
const listControls = (form) => [...form.querySelectorAll("input:not([type=hidden]), textarea, select")];
const isInputName = (name) => name.startsWith("in.");
const omitInputValues = (values) => Object.fromEntries(Object.entries(values).filter(([name]) => !isInputName(name)));

// getApplicableValues omits an edit that was typed over another input than the form's, since its names may now denote other list items.
const getApplicableValues = (form, draft) => (draft.inputHash === form.dataset.inputHash ? draft.values : omitInputValues(draft.values));

function isModified(control) {
  if (control.options) return control.value !== ([...control.options].find((o) => o.defaultSelected) ?? control.options[0]).value;
  return control.value !== control.defaultValue;
}

// saveDraft stores only the controls that were modified, so that restoring cannot undo someone else's edit of another field.
// It stores the idempotency key too: a form that is sent again after a lost response is then processed once.
function saveDraft(form, submitter) {
  const key = getStorageKey(form), previous = readDraft(sessionStorage, key), commandKey = form.elements.key.value;
  let values = previous ? getApplicableValues(form, previous) : {};
  for (const control of listControls(form)) {
    if (isModified(control) || control.name in values) values[control.name] = control.value;
  }
  if (submitter?.hasAttribute("data-discard")) values = omitInputValues(values);
  const { askId, inputHash } = form.dataset;
  writeDraft(key, { id: previous?.id ?? crypto.randomUUID(), values, commandKey, askId, inputHash, pageVersion: getPageVersion() });
}

// addMissingItems has the server render the list items that the draft has and the form lacks.
async function addMissingItems(form, names) {
  const body = new URLSearchParams(new FormData(form));
  body.set("more", "1");
  for (const name of names) {
    for (const match of name.matchAll(/\.(\d+)(?=\.|$)/g)) {
      for (let index = 0; index <= Number(match[1]); index++) body.append(`${name.slice(0, match.index)}.${index}`, "");
    }
  }
  const response = await fetch(form.action, { method: "POST", body, headers: { "Devir-Refresh": "1" } });
  const controls = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("controls");
  if (controls) document.getElementById("controls").replaceWith(controls);
}

function showNotice(id) {
  document.getElementById(id)?.removeAttribute("hidden");
}

// adoptDraft makes an unlocked backup this tab's draft, unless the person has typed into the form.
async function adoptDraft(form) {
  const key = getStorageKey(form), backup = await findUnlockedBackup(key);
  if (backup && !listControls(form).some(isModified)) writeDraft(key, backup);
}

async function restoreDraft(form) {
  const key = getStorageKey(form), isPostResponse = document.querySelector("main").hasAttribute("data-posted");
  if (!readDraft(sessionStorage, key) && !isPostResponse) await adoptDraft(form);
  const draft = readDraft(sessionStorage, key);
  if (!draft) return;
  const values = getApplicableValues(form, draft), inputNames = Object.keys(values).filter(isInputName);
  // An edit draft reopens the edit form until it is sent or discarded, so that Approve cannot submit the original input.
  const editButton = document.getElementById("edit");
  if (editButton && inputNames.length) return location.replace(editButton.formAction);
  // The idempotency key stays with the values through any change of the page. Only an answer to another ask is a new command.
  if (!isPostResponse && draft.askId === form.dataset.askId) form.elements.key.value = draft.commandKey;
  if (!isPostResponse && draft.pageVersion !== getPageVersion()) showNotice("changed");
  if (Object.keys(values).length < Object.keys(draft.values).length) showNotice("edit-dropped");
  const missingNames = inputNames.filter((name) => values[name] && !form.elements[name]);
  if (missingNames.length && form.elements.more) await addMissingItems(form, missingNames);
  for (const control of listControls(form)) {
    const text = values[control.name];
    if (text === undefined || text === control.value) continue;
    // A datetime-local control discards a time that has a UTC offset.
    if (control.type === "datetime-local" && /(Z|[+-]\d\d:\d\d)$/.test(text)) control.type = "text";
    control.value = text;
    control.closest("details")?.setAttribute("open", "");
    showNotice("restored");
  }
  if (isPostResponse) saveDraft(form);
}

function restoreDrafts() {
  return Promise.all([...document.querySelectorAll("form[data-draft]")].map(restoreDraft));
}

// deleteFinishedDrafts deletes the draft that was just processed and those that have expired, or all after signing out.
function deleteFinishedDrafts() {
  const notice = document.querySelector("[data-notice]")?.dataset.notice;
  const finishedKey = sessionStorage.getItem(submittedKey);
  sessionStorage.removeItem(submittedKey);
  if (finishedKey && notice && notice !== "session_ended") deleteDraft(finishedKey);
  if (notice === "signed_out") deleteAllDrafts();
  else deleteStaleDrafts();
}

// A form posts to its page's URL plus send=1, because a failed request to the same URL replaces the page in the history.
// replaceState also makes the entry a GET, so that Back and Reload do not ask to send the form again.
const pageURL = new URL(location.href);
if (pageURL.searchParams.has("send") || document.querySelector("main[data-posted]")) {
  pageURL.searchParams.delete("send");
  history.replaceState(null, "", pageURL);
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.hasAttribute("data-draft")) saveDraft(target.form);
});
document.addEventListener("submit", ({ target, submitter }) => {
  if (!target.hasAttribute("data-draft")) return;
  saveDraft(target, submitter);
  sessionStorage.setItem(submittedKey, getStorageKey(target));
});
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) restoreDrafts();
});
deleteFinishedDrafts();
restoreDrafts();
if (document.body.classList.contains("signed-in")) lockOwnBackups();
