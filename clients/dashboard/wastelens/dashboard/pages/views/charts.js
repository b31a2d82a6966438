// Chart.js, in the page's own colours.

import "../vendor/chart.umd.min.js";
import { make } from "../dom.js";

const ink = getComputedStyle(document.body).color;
Object.assign(Chart.defaults, { color: ink, borderColor: "#8884", animation: false, maintainAspectRatio: false });
Object.assign(Chart.defaults.font, { family: "system-ui, sans-serif" });
Object.assign(Chart.defaults.plugins.legend, { position: "bottom" });
Object.assign(Chart.defaults.plugins.legend.labels, { boxWidth: 18 });
Object.assign(Chart.defaults.interaction, { mode: "index", intersect: false });

// A dashed line before each of the periods that `options.indices` names.
Chart.register({
  id: "newModels",
  afterDatasetsDraw({ ctx, chartArea: area, scales: { x }, data }, _, { indices = [] }) {
    ctx.save();
    Object.assign(ctx, { strokeStyle: ink, fillStyle: ink, font: "12px system-ui", textAlign: "center" });
    ctx.setLineDash([4, 3]);
    for (const index of indices) {
      const across = x.getPixelForValue(index) - area.width / data.labels.length / 2;
      ctx.stroke(new Path2D(`M${across} ${area.top - 4}V${area.bottom}`));
      ctx.fillText("new model", across, area.top - 7);
    }
    ctx.restore();
  },
});

export function chart(description, settings) {
  const canvas = make("canvas", { role: "img", ariaLabel: description });
  // It can be measured only once it is on the page.
  const placed = new ResizeObserver(() => {
    if (!canvas.isConnected) return;
    placed.disconnect();
    for (const old of Object.values(Chart.instances)) if (!old.canvas.isConnected) old.destroy();
    new Chart(canvas, settings);
  });
  placed.observe(canvas);
  return make("div.chart", canvas);
}
