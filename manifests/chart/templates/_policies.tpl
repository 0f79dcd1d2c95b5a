{{/*
The names of the ready-made policies to install, as JSON. A custom policy takes the place of a default one of its name,
since the user may never have asked for that one.
*/}}
{{- define "event-mirror.readyMadeNames" }}
{{- $names := .Values.policies.readyMade | default list }}
{{- range $name, $_ := .Values.policies.custom }}
{{- if has $name (list "karpenter" "node-holds") }}
{{- $names = without $names $name }}
{{- else if has $name $names }}
{{- fail (printf "%q is in both policies.readyMade and policies.custom. Take it out of one." $name) }}
{{- end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/*
The ready-made policies as they are installed, as JSON from name to spec. The files are read as data and never
templated, so their own {{message}} reaches the cluster as written.
*/}}
{{- define "event-mirror.readyMadeSpecs" }}
{{- $specs := dict }}
{{- range $name := include "event-mirror.readyMadeNames" . | fromJsonArray }}
{{- $file := $.Files.Get (printf "files/policies/%s.yaml" $name) }}
{{- if not $file }}
{{- $known := list }}
{{- range $path, $_ := $.Files.Glob "files/policies/*.yaml" }}
{{- $known = append $known (base $path | trimSuffix ".yaml") }}
{{- end }}
{{- fail (printf "policies.readyMade: there is no policy %q. Choose from: %s" $name (join ", " $known)) }}
{{- end }}
{{- $_ := set $specs $name (fromYaml $file).spec }}
{{- end }}

{{- range $name, $override := .Values.policies.overrides }}
{{- if $override }}
{{- $path := print "policies.overrides." $name }}
{{- if hasKey ($.Values.policies.custom | default dict) $name }}
{{- fail (printf "%s: %q is a custom policy. Make the change in policies.custom." $path $name) }}
{{- else if not (hasKey $specs $name) }}
{{- fail (printf "%s: %q is not in policies.readyMade, which has [%s]." $path $name (keys $specs | sortAlpha | join ", ")) }}
{{- end }}
{{- include "event-mirror.refuseUnknownFields" (dict "path" $path "value" $override "schema" (include "event-mirror.specSchema" $ | fromJson)) }}
{{- /* A section whose lines are all commented out is null in YAML. Removing it would make the policy mirror far more. */}}
{{- range $section := list "source" "find" "holds" "target" "mirror" }}
{{- if and (hasKey $override $section) (not (kindIs "map" (index $override $section))) }}
{{- fail (printf "%s.%s must be a map. To remove a field of it, set that field to null." $path $section) }}
{{- end }}
{{- end }}
{{- include "event-mirror.mergePatch" (list (get $specs $name) $override) }}
{{- end }}
{{- end }}

{{- if include "event-mirror.guardDenies" . }}
{{- range $name, $spec := $specs }}
{{- range $unguarded := include "event-mirror.unguardedComponents" $ | splitList " " | compact }}
{{- if has $unguarded (dig "source" "components" list $spec) }}
{{- $_ := set $spec.source "components" (without $spec.source.components $unguarded) }}
{{- /* An empty list would admit every sender. */}}
{{- if not $spec.source.components }}
{{- fail (printf "The policy %q hears only %s, which the forgery guard does not cover. Add it to forgeryGuard.trusted, or take the policy out." $name $unguarded) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $specs }}
{{- end }}

{{/* Applies the second map to the first as a JSON merge patch. Sprig's merges cannot remove a field. */}}
{{- define "event-mirror.mergePatch" }}
{{- $target := first . }}
{{- range $key, $value := last . }}
{{- if kindIs "invalid" $value }}
{{- $_ := unset $target $key }}
{{- else if kindIs "map" $value }}
{{- $_ := set $target $key (get $target $key | default dict) }}
{{- include "event-mirror.mergePatch" (list (get $target $key) $value) }}
{{- else }}
{{- $_ := set $target $key $value }}
{{- end }}
{{- end }}
{{- end }}
