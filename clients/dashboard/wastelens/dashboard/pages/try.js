// Takes a picture from a file, the clipboard or the webcam, and asks the server about it.

import { element, showAnswer, showMessage } from "./answer.js";

const WEBCAM_PAUSE_MS = 200;
const photo = element("photo");
const video = element("video");
const frame = element("frame");
let lastFile = null;
let latestQuestion = 0;

// An answer that a newer question has overtaken is dropped.
async function ask(image) {
  const question = ++latestQuestion;
  const query = new URLSearchParams({
    record: false,
    profile: element("profile").value,
    site_id: element("site").value.trim(),
  });
  let answer;
  try {
    const response = await fetch(`v1/detect?${query}`, { method: "POST", body: image });
    answer = await response.json();
  } catch {
    answer = { error: "The server cannot be reached." };
  }
  if (question !== latestQuestion) return null;
  if (answer.error) {
    showMessage("No answer", "", answer.error);
    return null;
  }
  showAnswer(answer);
  return answer;
}

function showOnStage(source) {
  photo.hidden = source !== photo;
  video.hidden = source !== video;
  frame.hidden = !source;
  element("hint").hidden = Boolean(source);
  frame.classList.remove("blank");
  frame.style.aspectRatio = "";
}

async function tryFile(file) {
  if (!file) return;
  stopWebcam();
  lastFile = file;
  URL.revokeObjectURL(photo.src);
  photo.src = URL.createObjectURL(file);
  showOnStage(photo);
  showMessage("Looking…");
  const viewable = photo.decode().then(() => true, () => false);
  const answer = await ask(file);
  if ((await viewable) || file !== lastFile) return;
  // Most browsers cannot show HEIC or TIFF, but the boxes still have their places.
  showOnStage(answer && frame);
  frame.classList.add("blank");
  if (answer) frame.style.aspectRatio = answer.width / answer.height;
}

function stopWebcam() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
  element("camera").textContent = "Use the webcam";
}

function currentFrame() {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 });
}

async function toggleWebcam() {
  if (video.srcObject) {
    stopWebcam();
    latestQuestion++;
    showOnStage(null);
    showMessage("The webcam is off");
    return;
  }
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
  } catch (error) {
    const cause = navigator.mediaDevices ? error.message : "it needs localhost or HTTPS";
    showMessage("No webcam", "", `The webcam cannot be used: ${cause}`);
    return;
  }
  stopWebcam();
  lastFile = null;
  video.srcObject = stream;
  element("camera").textContent = "Stop the webcam";
  showOnStage(video);
  showMessage("Looking…");
  while (video.srcObject === stream) {
    const image = video.videoWidth && !document.hidden && (await currentFrame());
    if (image && video.srcObject === stream) await ask(image);
    await new Promise((resume) => setTimeout(resume, WEBCAM_PAUSE_MS));
  }
}

element("choose").addEventListener("click", () => element("file").click());
element("file").addEventListener("change", ({ target }) => {
  tryFile(target.files[0]);
  target.value = "";
});
element("camera").addEventListener("click", toggleWebcam);
for (const id of ["profile", "site"]) element(id).addEventListener("change", () => tryFile(lastFile));
addEventListener("paste", (event) => tryFile(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    element("stage").classList.toggle("dragging", type === "dragover");
    if (type === "drop") tryFile(event.dataTransfer.files[0]);
  });
}
