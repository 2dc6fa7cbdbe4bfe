package main

import "github.com/kmend/kmend/sdk"

func (*maskField) Decompression() sdk.Decompression { return sdk.DecompressWhole }

func (*replaceField) Decompression() sdk.Decompression { return sdk.DecompressWhole }
