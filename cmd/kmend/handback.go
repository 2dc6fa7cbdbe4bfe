package main

import "github.com/spf13/cobra"

func (a *app) handbackCommand() *cobra.Command { return &cobra.Command{Use: "handback"} }
