// Starts NiiVue in the page's viewer. The library and the images are gzip files in base64.
(async () => {
  const [canvas, choice, readout] = ["canvas", "select", "output"].map((tag) =>
    document.querySelector(`.viewer ${tag}`),
  );
  if (!document.createElement("canvas").getContext("webgl2")) {
    canvas.parentElement.remove();
    readout.textContent = "The viewer needs WebGL 2, which this browser does not offer.";
    return;
  }

  const packed = Uint8Array.from(atob(document.getElementById("niivue").textContent), (letter) =>
    letter.charCodeAt(0),
  );
  const library = document.createElement("script");
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  library.textContent = await new Response(unpacked).text();
  document.head.append(library);

  const viewer = new niivue.Niivue({
    isRadiologicalConvention: false,
    showAllOrientationMarkers: true,
    sagittalNoseLeft: false,
    multiplanarLayout: niivue.MULTIPLANAR_TYPE.ROW,
    multiplanarShowRender: niivue.SHOW_RENDER.NEVER,
    // Room for the letters, so that an R is not taken for the next slice's.
    tileMargin: -1,
    multiplanarPadPixels: 16,
    isColorbar: true,
    fontColor: [1, 1, 1, 1],
    crosshairColor: [0.34, 0.71, 0.91, 0.8],
    crosshairWidth: 0.4,
    dragAndDropEnabled: false,
    scrollRequiresFocus: true, // Or the page could not be scrolled past it.
    logLevel: "error",
  });
  viewer.onLocationChange = ({ mm, values }) => {
    const [x, y, z] = Array.from(mm, Math.round);
    const side = x === 0 ? "" : x < 0 ? " (left)" : " (right)";
    const text = `x = ${x}${side}, y = ${y}, z = ${z} mm: ${values.at(-1).value.toFixed(4)}`;
    readout.textContent = text.replaceAll("-", "−");
  };
  await viewer.attachToCanvas(canvas, false);
  const load = (base64, look) =>
    niivue.NVImage.loadFromBase64({ base64, name: "image.nii.gz", ...look });
  viewer.addVolume(await load(canvas.dataset.anatomy, { colorbarVisible: false, opacity: 0.8 }));

  async function show() {
    const { image, top, peak } = choice.selectedOptions[0].dataset;
    const map = await load(image, { colormap: "warm", opacity: 0.9 });
    // Values under a third of the scale fade, so that the anatomy shows.
    Object.assign(map, { cal_min: top / 3, cal_max: Number(top), colormapType: 2 });
    Object.assign(map, { colormapNegative: "winter", cal_minNeg: -top / 3, cal_maxNeg: -top });
    if (viewer.volumes.length > 1) viewer.removeVolumeByIndex(1);
    viewer.addVolume(map);
    viewer.scene.crosshairPos = viewer.mm2frac(JSON.parse(peak));
    viewer.drawScene();
    viewer.createOnLocationChange();
    canvas.setAttribute("aria-label", choice.selectedOptions[0].text);
  }
  choice.addEventListener("change", show);
  await show();
})();
