document.title = printable(`${report.title} · Conrod report`);
document.body.classList.toggle("without-run", !report.run);
fill(byId("title"), report.title);
fill(byId("maker"), `Written by Conrod ${report.version}`);

showFigures();
showOutline();
showShares();
showCheck();
if (report.verify) showVerification();
if (report.run) {
  showKernels();
  showRoofline();
  showMemory();
}
showGraph();
document.body.classList.add("ready");
