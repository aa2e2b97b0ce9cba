#!/bin/sh
# sort.sh DATASET OUT
# Copies BRACOL's photographs into the folders of the tutorial: OUT/diseased/CLASS, OUT/healthy, and OUT/new, which
# keeps back every twentieth diseased leaf. DATASET holds dataset.csv and leaf/.
set -eu
dataset=$1 out=$2
tail -n +2 "$dataset/dataset.csv" | while IFS=, read -r id stress _; do
  case $stress in
    0) folder=healthy ;;
    1) folder=diseased/miner ;;
    2) folder=diseased/rust ;;
    3) folder=diseased/phoma ;;
    4) folder=diseased/cercospora ;;
    *) continue ;;
  esac
  if [ "$folder" != healthy ] && [ $((id % 20)) = 0 ]; then
    folder=new
  fi
  mkdir -p "$out/$folder"
  cp "$dataset/leaf/$id.jpg" "$out/$folder"
done
