/// <reference types="node" />
export interface Place {
  /** In degrees. */
  latitude: number;
}
