apiVersion: v2
name: diff-deputy
description: A self-hosted pull-request reviewer
type: application
version: 0.1.0
