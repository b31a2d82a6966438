// Takes a picture from a file, the clipboard or the webcam, and asks the server about it.

import { post } from "../api.js";
import { element, labelled, make, quiet, select } from "../dom.js";
import { showAnswer, showMessage } from "./answer.js";

const WEBCAM_PAUSE_MS = 200;
const photo = make("img", { id: "photo", alt: "Your photo", hidden: true });
const video = make("video", { autoplay: true, muted: true, playsInline: true, hidden: true });
const frame = make("div.frame", { hidden: true }, photo, video, make("div.boxes", { id: "boxes" }));
let lastFile = null;
let latestQuestion = 0;

// An answer that a newer question has overtaken is dropped.
async function ask(image) {
  const question = ++latestQuestion;
  const options = {
    record: "false",
    profile: element("profile").value,
    site_id: element("site").value.trim(),
  };
  const answer = await post("detect", image, options).catch((error) => ({ error: error.message }));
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

function controls() {
  const again = () => tryFile(lastFile);
  const file = make("input", { id: "file", type: "file", accept: "image/*,.heic,.heif", hidden: true });
  file.onchange = () => {
    tryFile(file.files[0]);
    file.value = "";
  };
  const profile = select([["accurate", "accurate"], ["fast", "fast"]], "accurate", again);
  const site = { id: "site", placeholder: "default", size: 9, autocapitalize: "none", onchange: again };
  return make(
    "div.controls",
    make("button.primary", { onclick: () => file.click() }, "Choose a photo"),
    file,
    make("button", { id: "camera", onclick: toggleWebcam }, "Use the webcam"),
    labelled("Profile", Object.assign(profile, { id: "profile" })),
    labelled("Site", make("input", site)),
  );
}

function answerPanel() {
  const titles = ["#", "Item", "Confidence", "Bin"].map((title) => make("th", title));
  return make(
    "section",
    { ariaLabel: "Answer" },
    make("p.failed", { id: "error", role: "alert", hidden: true }),
    make(
      "div.card",
      { id: "decision", role: "status" },
      make("strong", { id: "verdict" }, "No picture yet"),
      make("span.quiet", { id: "reason" }, "The items and their bins will show here."),
    ),
    make("p", { id: "hazard", role: "alert", hidden: true }, "⚠ Something here may be hazardous."),
    make("table", { id: "items", hidden: true }, make("thead", make("tr", titles)), make("tbody")),
    make("p.quiet.small", { id: "versions" }),
  );
}

export function show() {
  const hint = make("p.quiet", { id: "hint" }, "Drop or paste a photo of waste here");
  const stage = make("div.stage", { id: "stage" }, hint, frame);
  addEventListener("paste", (event) => tryFile(event.clipboardData.files[0]));
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      stage.classList.toggle("dragging", type === "dragover");
      if (type === "drop") tryFile(event.dataTransfer.files[0]);
    });
  }
  const picture = make("section", controls(), stage, quiet("Trials here are not counted or kept."));
  return make("div.columns.wide-left", picture, answerPanel());
}
