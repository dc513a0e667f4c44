source: >-
  The 48 cortical and 21 subcortical probability maps of the Harvard Center for Morphometric
  Analysis, at 1 mm, as FSL and NITRC distribute them.
licence: CC BY-SA 4.0
citation: >-
  Desikan RS et al. (2006). An automated labeling system for subdividing the human cerebral cortex
  on MRI scans into gyral based regions of interest. NeuroImage 31(3):968-980. With Makris N et al.
  (2006), Schizophr Res 83(2-3):155-171; Frazier JA et al. (2005), Am J Psychiatry
  162(7):1256-1265; and Goldstein JM et al. (2007), Biol Psychiatry 61(8):935-945.
