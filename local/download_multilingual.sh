#!/usr/bin/env bash
# Public text in the multilingual recipe's languages, a sentence a line, into DIR/<language>/text.txt.
# Usage: local/download_multilingual.sh DIR LANGUAGE...   (docs/multilingual.md lists the licences)

# shellcheck source=local/download_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/download_common.sh"
way_out="name a text of your own as --text LANGUAGE=FILE"

# add FILTER OWNER/NAME COMMIT FILE
add() {
  local url=https://raw.githubusercontent.com/$2/$3/$4
  fetch "$url" raw
  "$1" <raw >part
  if [[ ! -s part ]] || grep -qi '<html' raw; then unreachable "$url"; fi
  cat part - <<<"" >>text.txt
  rm raw part
}

treebank() {
  sed -n 's/^# text = //p'
}

# A token and its tags on each line. Some texts mark only the ends of articles, so full stops count too.
tagged() {
  awk '$1 == "-DOCSTART-" { next } NF { printf "%s ", $1 } !NF || $1 ~ /[.!?]$/ { print "" }'
}

amh() {
  add cat masakhane-io/masakhane-ner 289c2a7b05038f9137552a39438426a76bada41e text_by_language/amharic/amharic_news.txt
}

ceb() {
  add tagged mebzmoren/CebuaNER 25ff44d1c318c6b7dd868ef694c2dd503dde20bd data/annotated_data/yes-bisaya-1.txt
}

jav() {
  add treebank UniversalDependencies/UD_Javanese-CSUI c73be942e227fac40dcc1b057080a0af016f64e7 jv_csui-ud-test.conllu
}

kaz() {
  add cat common-voice/common-voice 3c37272da3a25e2af6c95b97e8cb8691f124bb26 server/data/kk/sentence-collector.txt
  add tagged IS2AI/KazNERD b76aea629157899563a53daf72808996e40e8532 KazNERD/IOB2_valid.txt
}

mon() {
  add cat common-voice/common-voice 3c37272da3a25e2af6c95b97e8cb8691f124bb26 server/data/mn/sentence-collector.txt
}

swa() {
  add cat masakhane-io/masakhane-ner db277daec8aaf1b893fe841acf39eea20169fb66 text_by_language/swahili/voa_clean_final.txt
}

tgl() {
  local repository=UniversalDependencies/UD_Tagalog-NewsCrawl
  add treebank $repository d2b10a88c3a4d82598aeb43e2bce6d836585d8cd tl_newscrawl-ud-dev.conllu
  add treebank $repository 3f0a27b441e3a828ed313ba5b9707e6c9a48a8e7 tl_newscrawl-ud-test.conllu
}

tur() {
  add cat common-voice/common-voice 102b6fc401eb02553e23b499a5dc4f182e02a36d server/data/tr/sentence-collector.txt
  for part in dev test; do
    add treebank UniversalDependencies/UD_Turkish-BOUN 77bab0d8dbbc69b96eda96582527bdd015b29567 "tr_boun-ud-$part.conllu"
  done
}

zul() {
  add cat masakhane-io/lafand-mt 1fb03fad40684c5bd02937aef07d79297c7ccc9b data/text_files/en-zul/train.zul
}

[[ $# -gt 1 && $1 != -* ]] || die "usage: $0 DIR LANGUAGE..."
for language in "${@:2}"; do
  [[ $language =~ ^(amh|ceb|jav|kaz|mon|swa|tgl|tur|zul)$ ]] || die "no public text is known for $language; $way_out"
done
for language in "${@:2}"; do
  download_once "$1" "$language" "$language"
done
