/** Shows the browser's file picker. Gives no files if the user cancels. */
export function chooseFiles(): Promise<File[]> {
  const input = Object.assign(document.createElement('input'), { type: 'file', multiple: true });
  input.click();
  return new Promise((resolve) => (input.onchange = input.oncancel = () => resolve([...input.files!])));
}
