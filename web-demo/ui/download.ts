const KEEP_URL_MS = 60_000;

/** Hands `content` to the browser as a file to save. */
export function download(name: string, content: BlobPart): void {
  // With this type the browser never shows the file as a page of our origin.
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_URL_MS);
}
