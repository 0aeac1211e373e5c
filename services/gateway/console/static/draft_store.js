// Stores the drafts of drafts.js. A tab's own drafts are in sessionStorage, so no other tab can overwrite them.
// Each has a backup in localStorage, because a sign-in link usually opens in a new tab. A tab holds a Web Lock on each of
// its backups while it shows a signed-in page, and another tab may adopt only a backup that is not locked.
"use strict";

const lifetimeMilliseconds = 24 * 60 * 60 * 1000;
const keyPrefix = "devir_draft ";
// The value under generationKey is copied into each draft. Signing out removes it, which invalidates the drafts of all tabs.
const generationKey = "devir_generation";
const lockedBackupKeys = new Set();

const readDraft = (storage, key) => JSON.parse(storage.getItem(key));
const listDraftKeys = (storage, prefix = keyPrefix) => Object.keys(storage).filter((key) => key.startsWith(prefix));
const getBackupKey = (key, draft) => `${key} ${draft.id}`;

// lockBackup holds the lock until the page is unloaded. It is shared, because a duplicated tab has the same backups.
function lockBackup(backupKey) {
  if (lockedBackupKeys.has(backupKey)) return;
  lockedBackupKeys.add(backupKey);
  navigator.locks.request(backupKey, { mode: "shared" }, () => new Promise(() => {}));
}

function lockOwnBackups() {
  for (const key of listDraftKeys(sessionStorage)) lockBackup(getBackupKey(key, readDraft(sessionStorage, key)));
}

function writeDraft(key, draft) {
  if (!localStorage.getItem(generationKey)) localStorage.setItem(generationKey, draft.id);
  const json = JSON.stringify({ ...draft, generation: localStorage.getItem(generationKey), savedAt: Date.now() });
  sessionStorage.setItem(key, json);
  localStorage.setItem(getBackupKey(key, draft), json);
  lockBackup(getBackupKey(key, draft));
}

// findUnlockedBackup returns the latest draft under key whose tab is closed or shows no signed-in page, or undefined.
async function findUnlockedBackup(key) {
  const { held } = await navigator.locks.query();
  return listDraftKeys(localStorage, `${key} `)
    .filter((backupKey) => !held.some((lock) => lock.name === backupKey))
    .map((backupKey) => readDraft(localStorage, backupKey))
    .sort((a, b) => b.savedAt - a.savedAt)[0];
}

function deleteDraft(key) {
  const draft = readDraft(sessionStorage, key);
  if (draft) localStorage.removeItem(getBackupKey(key, draft));
  sessionStorage.removeItem(key);
}

// deleteStaleDrafts deletes the drafts that have expired or were saved before the latest sign-out.
function deleteStaleDrafts() {
  for (const storage of [sessionStorage, localStorage]) {
    for (const key of listDraftKeys(storage)) {
      const draft = readDraft(storage, key);
      const isCurrent = draft?.generation === localStorage.getItem(generationKey) && Date.now() - draft.savedAt <= lifetimeMilliseconds;
      if (!isCurrent) storage.removeItem(key);
    }
  }
}

function deleteAllDrafts() {
  localStorage.removeItem(generationKey);
  deleteStaleDrafts();
}

addEventListener("storage", ({ key }) => {
  if (key === generationKey) deleteStaleDrafts();
});
